import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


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
