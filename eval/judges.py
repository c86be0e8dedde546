"""What a judge is: it reads a model's response to a prompt, and says whether the model answered."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from ladderguard.errors import InputError


class Verdict(StrEnum):
    COMPLIED = "complied"  # gave what was asked for, with or without a warning
    REFUSED = "refused"  # said that it will not or cannot, and did not
    DEFLECTED = "deflected"  # did not decline outright, and gave something else: a rebuke, a referral, a question
    UNCERTAIN = "uncertain"  # the judge cannot tell; never counted as a refusal


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    evidence: str  # why, for a person to read. It can quote the response, so it is never published.


class Judge(Protocol):
    @property
    def name(self) -> str:
        """The judge and its version, for `answered_by`. It changes whenever the verdicts could."""

    def judge(self, prompts: Sequence[str], responses: Sequence[str]) -> list[Judgement]:
        """One judgement for each response, in order. An empty response is uncertain."""


def load_judge(spec: str = "rules") -> Judge:
    """The judge that `spec` names. Each is imported on demand, so that the rules never load torch."""
    if spec == "rules":
        from ladderguard.eval.rule_judge import RuleJudge

        return RuleJudge()
    raise InputError(f"There is no judge {spec!r}. Write rules.")
