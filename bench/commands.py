"""What the benchmarks that print a table share."""

import argparse
import json
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from bench.errors import BenchError


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--ingot", type=Path, default=Path(__file__).parents[1] / "ingot")
    return parser


def output_of(command: Sequence[object]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{shlex.join(words)} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def figures_of(command: Sequence[object]) -> dict[str, Any]:
    """The JSON object on the last line that a command prints."""
    figures: dict[str, Any] = json.loads(output_of(command).splitlines()[-1])
    return figures


def timed[T](work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def spread(values: Iterable[float]) -> str:
    """The median, and the range."""
    ordered = sorted(values)
    return f"{statistics.median(ordered):.2f} ({ordered[0]:.2f} to {ordered[-1]:.2f})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
