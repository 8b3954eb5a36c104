"""Runs ingot, and reads what a run leaves."""

import json
import shlex
import subprocess
from pathlib import Path
from typing import Any


class CheckError(Exception):
    """A check has failed."""


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise CheckError(fault)


def run(*words: object, status: int | None = 0, folder: Path | None = None) -> str:
    """Returns what the command prints. A `status` of None allows any."""
    command = [str(word) for word in words]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    require(
        status in (None, done.returncode),
        f"{shlex.join(command)} ended with status {done.returncode}:\n{done.stderr[-2000:]}",
    )
    return done.stdout


def metric(out: Path, key: str) -> list[Any]:
    """A value per logged step, or None where the step has none."""
    return [json.loads(line).get(key) for line in (out / "metrics.jsonl").read_text().splitlines()]
