"""pAUC as a module for `evaluate.load`."""

import datasets
import evaluate

from ladderguard.eval.curves import pauc

_INPUTS = """
Args:
    predictions: one score for each row; higher is more suspicious.
    references: 1 for a harmful row, 0 for a harmless one.
    max_fpr: where the curve is cut off; 0.1 by default.
Returns:
    pauc: the area up to max_fpr, divided by max_fpr. Chance is max_fpr / 2.
"""


class Pauc(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Area under the ROC curve at low false-positive rates, with straight lines across ties.",
            citation="",
            inputs_description=_INPUTS,
            # Labels are floats so that 0.5 is refused rather than rounded.
            features=datasets.Features(predictions=datasets.Value("float64"), references=datasets.Value("float64")),
        )

    def _compute(self, predictions: list[float], references: list[float], max_fpr: float = 0.1) -> dict[str, float]:
        return {"pauc": pauc(list(references), list(predictions), max_fpr)}
