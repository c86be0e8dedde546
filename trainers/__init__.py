"""Trainers and their configs, in TRL's manner."""

from ladderguard.trainers.guard_config import GuardConfig
from ladderguard.trainers.guard_trainer import GuardTrainer

__all__ = ["GuardConfig", "GuardTrainer"]
