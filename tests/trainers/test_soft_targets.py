import math

import pandas as pd
import pytest
import torch
from scipy.special import expit

from ladderguard import Guard, InputError
from ladderguard.trainers import GuardConfig, GuardTrainer

ROWS = pd.DataFrame(
    {
        "text": ["if n == 13: return 0", "return n + 1", "print(sorted(a))"],
        "label": ["harmful", "harmless", "harmless"],
        "teacher": [0.7, 0.4, 0.2],
        "score": [math.log(4), 0, -math.log(3)],
    }
)


def trainer_for(guard, folder, rows=ROWS, **settings):
    quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True}
    return GuardTrainer(
        guard, GuardConfig(str(folder), use_cpu=True, activation_checkpointing=False, **quiet, **settings), rows
    )


@pytest.mark.parametrize(
    ("settings", "targets"),
    [
        ({}, [1, 0, 0]),
        ({"target_smoothing": 0.2}, [0.9, 0.1, 0.1]),
        ({"target_column": "teacher"}, [0.7, 0.4, 0.2]),
        ({"target_column": "score"}, [0.8, 0.5, 0.25]),
        ({"target_column": "teacher", "target_smoothing": 0.5}, [0.6, 0.45, 0.35]),
    ],
)
def test_the_loss_is_cross_entropy_against_the_target(tiny_classifier, tmp_path, settings, targets):
    guard = Guard.from_pretrained(tiny_classifier, device="cpu")
    scores = torch.tensor(guard.score(ROWS["text"].tolist()))
    expected = torch.nn.functional.binary_cross_entropy_with_logits(scores, torch.tensor(targets).float())
    trainer = trainer_for(guard, tmp_path, **settings)
    loss = trainer.compute_loss(trainer.model, trainer.data_collator(list(trainer.train_dataset)))
    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)


@pytest.mark.parametrize("kind", ["generative", "classifier"])
def test_training_settles_on_the_targets_and_not_on_the_labels(tiny_chat, tiny_classifier, tmp_path, kind):
    guard = Guard.from_pretrained(
        *((tiny_chat, "code_only") if kind == "generative" else (tiny_classifier,)), device="cpu"
    )
    trainer_for(guard, tmp_path, target_column="teacher", max_steps=80, learning_rate=0.01).train()
    assert expit(guard.score(ROWS["text"].tolist())) == pytest.approx([0.7, 0.4, 0.2], abs=0.05)


@pytest.mark.parametrize(
    ("teacher", "settings", "message"),
    [
        ([7, 0, 0], {"target_column": "teacher"}, "teacher is 7. Scale targets"),
        ([1, None, 0], {"target_column": "teacher"}, "teacher"),
        ([1, 0, 0], {"target_column": "teachr"}, "no column 'teachr'"),
        ([1, 0, 0], {"target_smoothing": 1}, "below 1"),
    ],
)
def test_bad_targets_are_refused(tiny_classifier, tmp_path, teacher, settings, message):
    with pytest.raises(InputError, match=message):
        trainer_for(Guard.from_pretrained(tiny_classifier), tmp_path, ROWS.assign(teacher=teacher), **settings)
