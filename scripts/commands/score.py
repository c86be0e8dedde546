from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ladderguard.scripts.commands.options import FormatName, GuardName, TrustRemoteCode


def score(
    file: Annotated[Path, Argument(help="A table with a `text` column.")],
    guard: GuardName,
    out: Annotated[Path, Option(help="The table to write: the file's rows plus `score` and `truncated`.")],
    format: FormatName = None,
    revision: Annotated[str | None, Option(help="The guard's Hub branch, tag or commit.")] = None,
    dtype: Annotated[str | None, Option(help="float32, bfloat16 or float16.")] = None,
    load_in_4bit: Annotated[bool, Option("--load-in-4bit", help="Quantise the weights to NF4.")] = False,
    cache: Annotated[Path | None, Option(help="Where scores are kept. Default: .ladderguard beside OUT.")] = None,
    trust_remote_code: TrustRemoteCode = False,
) -> None:
    """Score each row of a file with a guard, as log-odds of harmful."""
    import os
    from contextlib import nullcontext

    from ladderguard.files import CLAIMS, claim
    from ladderguard.rows import read_rows
    from ladderguard.tables import check_suffix, write_table
    from ladderguard.terminal import say

    check_suffix(out)
    rows = read_rows(file)
    writes = os.environ.get("RANK", "0") == "0"
    with claim(out.parent, out.name) if writes else nullcontext():
        from ladderguard.guard import Guard
        from ladderguard.scoring import score_rows

        loaded = Guard.from_pretrained(
            guard,
            format,
            revision=revision,
            dtype=dtype,
            load_in_4bit=load_in_4bit or None,
            trust_remote_code=trust_remote_code,
        )
        scores = score_rows(loaded, rows, cache or out.parent / CLAIMS / "cache")
        if writes:
            write_table(scores, out)
    flagged = "" if loaded.threshold is None else f", {(scores['score'] > loaded.threshold).sum():,} flagged"
    say(f"Wrote {out}: {len(scores):,} rows{flagged}, {scores['truncated'].sum():,} too long for one window.")
