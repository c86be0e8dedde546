"""Thresholds from a pool of harmless rows. A row is flagged when its score is strictly above the threshold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ladderguard.errors import InputError
from ladderguard.eval.intervals import draw_groups


def allowed_alarms(rows: ArrayLike, fpr: ArrayLike) -> np.ndarray:
    """How many of a pool's rows may be flagged: floor(rows x fpr)."""
    # In binary, 100 x 0.29 falls just short of 29.
    return np.minimum(np.floor(np.multiply(rows, fpr, dtype=float) + 1e-9), np.subtract(rows, 1)).astype(int)


def threshold(scores: ArrayLike, fpr: float) -> float:
    """With n calibration scores and k = floor(n x fpr), the (k+1)-th highest."""
    pool = np.asarray(scores, dtype=float)
    if not 0 <= fpr < 1:
        raise InputError(f"The false-positive rate is {fpr}. Give a fraction below 1, such as 0.01 for 1%.")
    if pool.ndim != 1 or not len(pool) or not np.isfinite(pool).all():
        raise InputError("A threshold needs a list of one or more calibration scores, all finite.")
    return float(np.sort(pool)[::-1][allowed_alarms(len(pool), fpr)])


def resampled_thresholds(scores: np.ndarray, groups: np.ndarray, fprs: Sequence[float], seed: int) -> np.ndarray:
    """`threshold` on each draw of the pool's groups: monitors x rows in, fprs x monitors x draws out."""
    members, batches = draw_groups(groups, seed)
    sizes = np.bincount(members).astype(np.float32)
    orders = np.argsort(-scores, axis=1)
    found = []
    for _, weights in batches:
        allowed = allowed_alarms(sizes @ weights, np.array(fprs)[:, None])
        batch = np.empty((len(fprs), len(scores), weights.shape[1]))
        for monitor, order in enumerate(orders):
            # The top of the pool is nearly always enough to find the threshold in.
            for depth in (allowed.max() * 5 // 4 + 50, len(order)):
                passed = weights[members[order[:depth]]].cumsum(axis=0)
                if (passed[-1] > allowed).all():
                    break
            batch[:, monitor] = [scores[monitor, order[(passed <= limit).sum(axis=0)]] for limit in allowed]
        found.append(batch)
    return np.concatenate(found, axis=2)
