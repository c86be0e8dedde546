import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
SAMPLE = Path(__file__).resolve().parents[1] / "data_builders" / "sample"
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# Tiny models gain nothing from threads, and tests run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real guard formats and benchmarks in ../shared")
    return SHARED


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `ladderguard ARGS` in this process; gives `code`, `out` and `err`."""
    from ladderguard.scripts.cli import main

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["ladderguard", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run


def _tiny_tokenizer(encoder):
    from tokenizers import ByteLevelBPETokenizer, processors
    from transformers import PreTrainedTokenizerFast

    bpe = ByteLevelBPETokenizer()
    special = ["[PAD]", "[CLS]", "[SEP]"] if encoder else ["<|pad|>", "<|im_start|>", "<|im_end|>"]
    bpe.train([str(path) for path in sorted(SAMPLE.glob("*_ladders.csv"))], 2000, 2, False, special)
    if encoder:
        bpe.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, [("[CLS]", 1), ("[SEP]", 2)])
        roles = {"cls_token": "[CLS]", "sep_token": "[SEP]"}
    else:
        roles = {"eos_token": "<|im_end|>", "chat_template": CHAT_TEMPLATE}
    return PreTrainedTokenizerFast(tokenizer_object=bpe._tokenizer, pad_token=special[0], **roles)


def _save_tiny(factory, name, class_name, **options):
    import torch
    import transformers

    folder = factory.mktemp(name)
    tokenizer = _tiny_tokenizer(encoder=class_name.startswith("Bert"))
    model_class = getattr(transformers, class_name)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    # Wide initial weights make the output depend on every token, so that a wrong mask shows.
    config = model_class.config_class(
        vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.2, **shape, **options
    )
    torch.manual_seed(0)
    model_class(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_chat(tmp_path_factory):
    """The folder of a random causal model with a chat template. With the format `plain`, it is a generative guard."""
    return _save_tiny(tmp_path_factory, "chat", "Qwen3ForCausalLM", num_key_value_heads=2, head_dim=8, eos_token_id=2)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a random encoder with no classification head."""
    return _save_tiny(tmp_path_factory, "encoder", "BertModel", max_position_embeddings=128)


@pytest.fixture(scope="session")
def tiny_classifier(tmp_path_factory):
    """The folder of a random classifier guard."""
    return _save_tiny(tmp_path_factory, "classifier", "BertForSequenceClassification", max_position_embeddings=128)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny_encoder):
    """A finished quickstart on the tiny encoder, with the arms untouched and h_distilled. Do not change it."""
    from ladderguard.scripts.study import run_study
    from ladderguard.scripts.study_recipe import load_study

    out = tmp_path_factory.mktemp("run")
    overrides = [f"model={tiny_encoder}", "arms=[untouched, h_distilled]", "training.per_device_train_batch_size=32"]
    run_study(*load_study("quickstart", [*overrides, "base_guard.learning_rate=1e-3"]), out, None, None)
    return out
