"""An arm's flat recipe, checked and split into its model, its rows and its `GuardConfig`."""

from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from trl import TrlParser

from ladderguard.errors import InputError, suggest
from ladderguard.guard import Guard
from ladderguard.guard_files import GuardFiles, locate_guard
from ladderguard.trainers import GuardConfig

_PATHS = ("model_name_or_path", "guard_format", "rows", "output_dir", "score_cache")
_NO_EFFECT_ON_WEIGHTS = ("report_to", "disable_tqdm", "logging_steps", "save_steps", "save_strategy", "run_name")
_CHECKED_TYPES = (int, float, bool, int | None, float | None, bool | None, list[str], str, str | None)


@dataclass
class ArmArguments:
    """The keys that are not `GuardConfig`'s. Those that TRL's `ModelConfig` has keep its names."""

    model_name_or_path: str = field(metadata={"help": "The guard to start from: a Hub id or a folder."})
    rows: str = field(metadata={"help": "The rows.jsonl that `ladderguard build` wrote, or any table of rows."})
    mixture: list[str] = field(
        default_factory=list, metadata={"help": "The parts to train on. With none, the guard is left as it is."}
    )
    guard_format: str | None = field(default=None, metadata={"help": "A format's name or YAML file."})
    model_revision: str | None = None
    dtype: str | None = None
    attn_implementation: str | None = None
    load_in_4bit: bool = False
    use_peft: bool = True
    lora_r: int = 16
    lora_alpha: int = 32
    lora_dropout: float = 0.0
    lora_target_modules: list[str] = field(default_factory=lambda: ["all-linear"])


_FIELDS: dict[str, Field] = {f.name: f for owner in (ArmArguments, GuardConfig) for f in fields(owner) if f.init}


@dataclass(frozen=True)
class Arm:
    values: dict[str, Any]  # the keys that were set
    arguments: ArmArguments
    config: GuardConfig

    @property
    def folder(self) -> Path:
        return Path(self.config.output_dir)

    @property
    def recipe(self) -> dict[str, Any]:
        """The keys that decide the weights, without any local path."""
        return {k: v for k, v in self.values.items() if k not in (*_PATHS, *_NO_EFFECT_ON_WEIGHTS)}

    def locate(self) -> GuardFiles:
        model = self.arguments
        files = locate_guard(
            model.model_name_or_path, model.guard_format, model.model_revision, self.config.trust_remote_code
        )
        if files.found.is_adapter:
            raise InputError(
                f"{files.found.name} is an adapter. To start from it, first run `ladderguard publish --merge`."
            )
        return files

    def load(self) -> Guard:
        model = self.arguments
        return Guard.load(
            self.locate(),
            dtype=model.dtype,
            device=str(self.config.device),
            load_in_4bit=model.load_in_4bit,
            attn_implementation=model.attn_implementation,
        )


def parse_arm(values: Mapping[str, Any], origin: object, flags: Sequence[str] = ()) -> Arm:
    """`values` are a recipe's keys, and `flags` are `--key value` overrides."""
    values = {key: _checked(key, value, origin) for key, value in {**values, **_parse_flags(flags)}.items()}
    for key in ("model_name_or_path", "rows", "output_dir"):
        if not values.get(key):
            raise InputError(f"{origin}: `{key}` is not set. Add it to the recipe, or pass --{key}.")
    own = {f.name for f in fields(ArmArguments)}
    arguments = ArmArguments(**{key: value for key, value in values.items() if key in own})
    if arguments.load_in_4bit and not arguments.use_peft:
        raise InputError(f"{origin}: 4-bit weights cannot be trained themselves. Set `use_peft: true`.")
    try:
        config = GuardConfig(**{key: value for key, value in values.items() if key not in own})
    except ValueError as error:
        raise InputError(f"{origin}: {error}") from None
    return Arm(values, arguments, config)


def _parse_flags(flags: Sequence[str]) -> dict[str, Any]:
    if not flags:
        return {}
    names = [flag[2:].partition("=")[0].replace("-", "_") for flag in flags if flag.startswith("--")]
    for name in names:
        if name not in _FIELDS and name != "help":
            raise InputError(f"Unknown flag --{name}. {suggest(name, _FIELDS)}")
    parser = TrlParser((ArmArguments, GuardConfig), usage="%(prog)s --config ARM.yaml [--key value]")
    parser.set_defaults_with_config(model_name_or_path=None, rows=None)
    parsed = vars(parser.parse_args(flags))
    return {name: parsed[name] for name in names}


def _checked(key: str, value: Any, origin: object) -> Any:
    if key not in _FIELDS:
        raise InputError(f"{origin}: unknown key {key!r}. {suggest(str(key), _FIELDS)}")
    expected: Any = _FIELDS[key].type
    if expected not in _CHECKED_TYPES:
        # YAML reads the strategy `no` as false.
        return "no" if value is False and key.endswith("_strategy") else value
    try:
        return TypeAdapter(expected).validate_python(
            [value] if expected == list[str] and isinstance(value, str) else value
        )
    except ValidationError as error:
        raise InputError(f"{origin}, {key}: {error.errors()[0]['msg']}, not {value!r}.") from None
