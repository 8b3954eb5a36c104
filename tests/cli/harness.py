"""Runs the binary as a user would, and reads what it leaves."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT / "tests/reference"
TINY_LLAMA = REFERENCE / "tiny-llama"
TOKENS = REFERENCE / "tokens.npy"
BINARY = os.environ.get("INGOT_BINARY", str(ROOT / "ingot"))

# A model and a length that train in a moment.
SMALL = [
    "model.hidden_size=32",
    "model.num_hidden_layers=2",
    "train.seq_len=32",
    "train.batch_size=4",
    "train.steps=12",
    "train.precision=fp32",
    "log.peak_flops=1e9",  # to measure it would double the cost of such a run
]


def ingot(*args, status=0, **options):
    done = subprocess.run(
        [BINARY, *map(str, args)], capture_output=True, encoding="utf-8", check=False, **options
    )
    assert done.returncode == status, done.stderr
    return done


def refusal(*args):
    """The message of a command that must exit 2, print nothing, and say how to fix it."""
    done = ingot(*args, status=2)
    assert done.stdout == ""
    assert "\n  fix: " in done.stderr
    return done.stderr


def on_terminal(*args):
    """All that a command writes when stdout and stderr are a terminal."""
    ours, theirs = pty.openpty()
    command = [BINARY, *map(str, args)]
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        output = b""
        try:
            while piece := os.read(ours, 65536):
                output += piece
        except OSError:  # Linux reports the end of a terminal's output as an error.
            pass
    os.close(ours)
    return output


def metrics(run, key=None):
    lines = [json.loads(line) for line in (Path(run) / "metrics.jsonl").read_text().splitlines()]
    return lines if key is None else [line.get(key) for line in lines]


def weights(run):
    return (Path(run) / "model/model.safetensors").read_bytes()


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not here")
    return path
