"""Compares a run on several ranks with one on a single rank."""

import json
from pathlib import Path

import pytest
from harness import metrics
from safetensors.torch import load_file


def write_uneven_chats(path):
    chats = (
        [
            {"role": "user", "content": "q" * (n % 7)},
            {"role": "assistant", "content": "a" * (n % 19)},
        ]
        for n in range(1, 200)
    )
    Path(path).write_text("".join(json.dumps({"messages": c}) + "\n" for c in chats))


def assert_same_run(run, other, keys=("loss", "grad_norm", "valid_loss"), rel=2e-5):
    for key in keys:
        assert metrics(run, key) == pytest.approx(metrics(other, key), rel=rel), key
    got, want = (load_file(f"{folder}/model/model.safetensors") for folder in (run, other))
    assert list(got) == list(want)
    for name, tensor in want.items():
        assert (got[name] - tensor).abs().max() <= 50 * rel * tensor.abs().max(), name


def assert_same_tensor_stats(run, other):
    lines = [Path(each, "tensor_stats.jsonl").read_text().splitlines() for each in (run, other)]
    for got, want in zip(*(map(json.loads, each) for each in lines), strict=True):
        assert sum(got["grad"]["histogram"]) == sum(want["grad"]["histogram"])
        for key in ("norm", "min", "max"):
            assert got["grad"][key] == pytest.approx(want["grad"][key], rel=1e-3)
