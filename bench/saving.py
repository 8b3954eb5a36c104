"""Measures how long a save holds up training, beside how long it takes to write."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.shape import Shape


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ingot", type=Path, default=Path(__file__).parents[1] / "ingot")
    parser.add_argument("--shape", default="135m")
    parser.add_argument("--steps", type=int, default=7)
    parser.add_argument("settings", nargs="*", metavar="key=value")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        tokens, out = Path(scratch) / "tokens.bin", Path(scratch) / "run"
        tokens.write_bytes(bytes([1, 0, 2, 0, 3, 0]) * 100_000)
        command = [args.ingot, "train", Shape.load(args.shape).path, f"data.train={tokens}"]
        command += [f"out={out}", f"train.steps={args.steps}", "checkpoint.every=2"]
        subprocess.run([*command, "checkpoint.keep=1", *args.settings], check=True)
        lines = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    for line in (line for line in lines if "checkpoint_write_seconds" in line):
        stall, write = line["checkpoint_stall_seconds"], line["checkpoint_write_seconds"]
        print(f"stalled {stall:.3f} s of a write of {write:.2f} s: {stall / write:.3f}")
    # The writer shares the cores with the step after a save.
    for name, first in (("after a save", 2), ("otherwise", 1)):
        seconds = statistics.median(line["step_seconds"] for line in lines[first::2])
        print(f"a step {name}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
