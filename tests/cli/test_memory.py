"""Saving memory, and knowing beforehand how much a run takes."""

import json
import re
import resource
from pathlib import Path

import pytest
import torch
from harness import ROOT, SMALL, TOKENS, ingot, metrics, refusal, weights
from safetensors.torch import load_file


@pytest.fixture(autouse=True)
def with_a_users_malloc(monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES")


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", *SMALL, "model.num_hidden_layers=3"]


@pytest.mark.parametrize(
    "setting", ["train.precision=fp32", "train.precision=bf16 train.kernels=portable"]
)
def test_recomputation_changes_no_bit(command, setting):
    for choice in ("none", "selective", "full", "2"):
        ingot(*command, *setting.split(), f"out={choice}", f"train.recompute={choice}")
        assert (weights(choice), metrics(choice, "loss")) == (
            weights("none"),
            metrics("none", "loss"),
        )


def test_each_kind_of_recomputation_holds_less_than_the_last(command):
    def peak(choice):
        size = ["model.num_hidden_layers=6", "train.micro_batch=16", "train.batch_size=32"]
        size += ["data.valid=null"]
        ingot(
            *command,
            *size,
            "train.steps=1",
            f"out={choice}",
            f"train.recompute={choice}",
            "profile={every: 1, memory: true}",
        )
        held = highest = 0
        for event in json.loads(Path(choice, "memory/step-1/rank-0.json").read_text())["events"]:
            held += event["bytes"] if event["action"] == "allocate" else -event["bytes"]
            highest = max(highest, held)
        return highest

    assert peak("none") > 1.2 * peak("selective") > 1.44 * peak("full")


@pytest.mark.parametrize("rounding", ["stochastic", "kahan"])
def test_pure_bf16_follows_fp32_and_resumes_to_the_bit(command, rounding):
    command.append("train.steps=30")
    ingot(*command, "out=fp32")
    command += ["train.precision=bf16", f"optim.rounding={rounding}"]
    ingot(*command, "out=whole")
    assert metrics("whole", "loss") == pytest.approx(metrics("fp32", "loss"), rel=0.01)
    ingot(*command, "out=run", "train.stop_at=11", status=75)
    for name in ("weights", "optimizer"):
        stored = load_file(f"run/checkpoints/step-11/{name}.safetensors")
        assert {tensor.dtype for tensor in stored.values()} == {torch.bfloat16}
    ingot(*command, "out=run")
    assert weights("run") == weights("whole")


def test_pure_bf16_takes_eight_bytes_a_parameter():
    plan = json.loads(ingot("plan", "train.precision=bf16", "--json").stdout)
    parts = [plan["memory"][part] for part in ("weights", "gradients", "optimizer")]
    assert sum(parts) == 8 * plan["parameters"]


def test_a_run_that_cannot_fit_is_refused_with_settings_that_would():
    run = [
        f"data.train={TOKENS}",
        "out=run",
        *SMALL,
        "train.batch_size=10M",
        "train.micro_batch=10M",
    ]
    advice = re.search(r"fix: with (.*) it needs", refusal("train", *run))[1]
    assert "train.micro_batch=" in advice
    assert "this machine" not in ingot("plan", *run, *advice.split()).stderr
    huge = ["model.hidden_size=65536", "model.num_hidden_layers=100"]
    assert "smaller model" in refusal("train", *run, *huge)
    assert not Path("run").exists()


def test_experts_get_longer_passes_and_so_need_no_look_ahead():
    def planned(*keys):
        run = [ROOT / "bench/shapes/tiny.yaml", "device=cpu", "threads=1", "--json"]
        return json.loads(ingot("plan", *run, *keys).stdout)

    assert planned()["layout"]["micro_batch"] == 4
    sparse = planned("model.arch=qwen3_moe", "model.num_experts=8")
    assert sparse["layout"]["micro_batch"] == 16
    assert sparse["look_ahead_flops_per_token"] == 0


def test_a_resume_keeps_the_micro_batch_that_was_chosen(command):
    command += ["out=run", "train.batch_size=64", "train.steps=2"]
    ingot(*command, "threads=1", "train.stop_at=1", status=75)
    ingot(*command, "threads=2")
    assert "micro_batch: 16" in Path("run/config.yaml").read_text()


def test_a_failed_allocation_leaves_a_snapshot(command):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    size = ["train.batch_size=16k", "train.micro_batch=16k", "train.recompute=none", "threads=1"]
    done = ingot(*command, *size, "out=run", "profile.memory=true", status=1, preexec_fn=limit)
    assert "out of memory" in done.stderr
    snapshot = json.loads(Path("run/memory/step-1/rank-0.json").read_text())
    assert snapshot["events"][-1]["action"] == "fail"
    assert any(owner.startswith("forward/block 0/") for owner in snapshot["bytes_by_owner"])


@pytest.mark.parametrize(
    "shape", ["tiny", "small", "long", pytest.param("135m", marks=pytest.mark.slow)]
)
def test_the_plan_knows_the_peak_memory(shape):
    run = [ROOT / f"bench/shapes/{shape}.yaml", "threads=2", "train.precision=fp32", "--json"]
    planned = json.loads(ingot("plan", *run).stdout)["memory_bytes"]
    measured = json.loads(ingot("bench", *run, "--steps", 1).stdout)["peak_memory_bytes"]
    assert planned == pytest.approx(measured, rel=0.15)


def test_memory_stays_flat_over_ten_thousand_steps(command):
    small = ["model.num_hidden_layers=1", "train.batch_size=1", "threads=1", "log.csv=true"]
    ingot(*command, *small, "out=run", "train.steps=10k", "checkpoint.every=500", "eval.every=500")
    peaks = metrics("run", "reserved_memory_bytes")
    assert peaks[-1] < 1.03 * peaks[1999]
