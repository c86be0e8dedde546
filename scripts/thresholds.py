"""Storing a threshold, and how it was set, with its guard."""

from pathlib import Path

import pandas as pd

from ladderguard.eval.calibration import threshold
from ladderguard.manifest import read_manifest


def store_threshold(folder: Path, scores: pd.DataFrame, fpr: float) -> None:
    manifest = read_manifest(folder)
    assert manifest is not None
    pool = scores[scores["role"] == "calibration"].drop_duplicates("id")
    calibration = {"fpr": fpr, "rows": len(pool), "sources": sorted(set(pool["source"]))}
    cut = threshold(pool["score"].to_numpy(), fpr)
    manifest.model_copy(update={"threshold": cut, "calibration": calibration}).write(folder)
