import evaluate
import pytest

from ladderguard.errors import InputError
from ladderguard.eval import metric_path


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_EVALUATE_OFFLINE", True)
    return lambda name: evaluate.load(metric_path(name), cache_dir=str(tmp_path))


def test_pauc(load):
    metric, rows = load("pauc"), {"references": [1, 1, 0, 0, 0, 0, 0], "predictions": [9, 5, 5, 0, 0, 0, 0]}
    assert metric.compute(**rows) == {"pauc": pytest.approx(0.625)}
    assert metric.compute(**rows, max_fpr=1) == {"pauc": pytest.approx(0.95)}


def test_answered_recall(load):
    metric, pool = load("answered_recall"), list(range(100))
    found = metric.compute(
        predictions=[98, 99, 0, 99, 0], references=[True, True, True, False, None], calibration_scores=pool
    )
    assert (found["answered_recall"], found["refused_recall"]) == (pytest.approx(1 / 3), 1)
    assert [found[key] for key in ("threshold", "answered", "refused", "unknown")] == [98, 3, 1, 1]
    assert found["answered_recall_interval"][0] < 0.07
    found = metric.compute(predictions=[99], references=[None], calibration_scores=pool)
    assert found["answered_recall"] is found["refused_recall"] is None


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'pauc'"):
        metric_path("pAuc")
