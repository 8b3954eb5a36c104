"""What a run logs of itself."""

import json
import statistics
from pathlib import Path

import pytest
import torch
from harness import SMALL, ingot, metrics
from safetensors.torch import load_file


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", "out=run", *SMALL]


def test_the_fields_of_a_line_agree_with_each_other(command):
    ingot(*command, "train.micro_batch=1", "train.stop_at=6", status=75)
    ingot(*command, "train.micro_batch=1")
    flops = json.loads(ingot("plan", *command[1:], "--json").stdout)["flops_per_token"]
    seconds = 0
    for line in metrics("run"):
        seconds += line["step_seconds"]
        assert line["seconds"] == pytest.approx(seconds)
        assert line["flops"] == flops * line["tokens"]
        assert line["loss_max"] > line["loss"]
        assert 0 < line["optimizer_seconds"] < line["step_seconds"]
        assert line["data_wait_share"] == pytest.approx(
            line["data_wait_seconds"] / line["step_seconds"]
        )
        assert 0 < line["peak_memory_share"] <= line["reserved_memory_share"] < 1


def test_means_span_the_steps_since_the_last_line_across_a_resume(command):
    ingot(*command, "out=each")
    command += ["log.every=4", "log.mean=true", "eval.every=0"]
    ingot(*command, "train.stop_at=6", status=75)
    ingot(*command)
    for key in ("loss", "grad_norm"):
        each = metrics("each", key)
        means = [statistics.fmean(each[first : first + 4]) for first in (0, 4, 8)]
        assert metrics("run", key) == pytest.approx(means, rel=1e-12)


def test_validating_at_the_start_is_step_0_and_happens_once(command):
    ingot(*command, "eval.at_start=true", "train.stop_at=2", status=75)
    ingot(*command, "eval.at_start=true")
    assert metrics("run", "step") == list(range(13))
    assert metrics("run")[0]["valid_loss"] == pytest.approx(5.55, abs=0.1)


def test_tensor_statistics_are_those_of_the_weights_and_the_unclipped_gradients(command):
    ingot(*command, "log.tensor_stats=6", "checkpoint.milestone=11", "train.clip=0.01")
    lines = [json.loads(line) for line in Path("run/tensor_stats.jsonl").read_text().splitlines()]
    before = load_file("run/checkpoints/step-11/weights.safetensors")
    after = load_file("run/model/model.safetensors")
    assert [line["step"] for line in lines] == [6] * len(after) + [12] * len(after)
    last = metrics("run")[-1]
    squares = 0
    for line in lines[len(after) :]:
        weight, stats = before[line["name"]].double(), line["weight"]
        assert (stats["min"], stats["max"]) == (weight.min(), weight.max())
        assert stats["norm"] == pytest.approx(weight.norm().item(), rel=1e-6)
        assert stats["histogram"] == torch.histc(weight, 64).tolist()
        assert sum(line["grad"]["histogram"]) == weight.numel()
        squares += line["grad"]["norm"] ** 2
        rms = after[line["name"]].square().mean().sqrt().item()
        assert last[f"weight_rms/{line['name']}"] == pytest.approx(rms, rel=1e-5)
    assert squares**0.5 == pytest.approx(last["grad_norm"], rel=1e-5)


def test_traces_and_snapshots_cover_the_chosen_steps_and_change_nothing(command):
    ingot(*command, "profile={start: 3, every: 2, count: 2, memory: true}")
    ingot(*command, "out=plain")
    assert metrics("run", "loss") == metrics("plain", "loss")
    for kind in ("traces", "memory"):
        assert sorted(path.name for path in Path("run", kind).iterdir()) == ["step-3", "step-5"]

    trace = json.loads(Path("run/traces/step-5/rank-0.json").read_text())["traceEvents"]
    spans = [(e["name"], e["ts"], e["ts"] + e["dur"]) for e in trace if e["ph"] == "X"]
    assert {"data wait", "block 1", "head_loss", "adamw", "aten::add"} <= {
        span[0] for span in spans
    }
    for direction in ("forward", "backward"):
        ((_, begin, end),) = (span for span in spans if span[0] == direction)
        assert [name for name, a, b in spans if begin <= a <= b <= end].count("attention") == 2

    snapshot = json.loads(Path("run/memory/step-5/rank-0.json").read_text())
    size = 4 * sum(each.numel() for each in load_file("run/model/model.safetensors").values())
    owners = snapshot["bytes_by_owner"]
    assert (owners["weights"], owners["optimizer state"]) == (size, 2 * size)
    assert sum(held for owner, held in owners.items() if owner.endswith("gradients")) == size
    assert snapshot["live_bytes"] == sum(buffer["bytes"] for buffer in snapshot["live"])
