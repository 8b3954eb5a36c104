"""Optimizers, schedules and muP in whole runs. tests/unit/optim has their arithmetic."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from harness import SMALL, TINY_LLAMA, TOKENS, ingot, metrics, refusal, weights
from jobs import checkpoints
from safetensors.torch import load_file


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", "out=run", *SMALL]


def loss_of(model, data):
    done = ingot("eval", model, "--data", data, "train.precision=fp32", "eval.seq_len=32")
    return json.loads(done.stdout)["loss"]


@pytest.mark.parametrize("name", ["muon", "ellis", "shampoo", "caspr", "kron"])
def test_an_optimizers_name_alone_learns_and_its_config_repeats_the_run(command, book, name):
    message = ingot(*command, f"optim.name={name}", "train.steps=100").stderr
    shares = torch.tensor(list(Counter(book.read_bytes()).values())) / book.stat().st_size
    # Better than knowing how often each byte comes.
    assert metrics("run", "valid_loss")[-1] < -(shares * shares.log()).sum()
    message += ingot("train", "run/config.yaml", "out=again").stderr
    assert weights("again") == weights("run")
    assert "warning" not in message


def test_optimizers_of_groups_keep_their_own_defaults_in_a_resume_and_a_repeat(command):
    groups = (
        "[{match: q_proj, name: muon, cautious: true}, {match: up, name: kron, kron: {lr: 0.1}}]"
    )
    command += ["optim.name=ellis", f"optim.groups={groups}"]
    ingot(*command, "out=unbroken")
    ingot(*command, "train.stop_at=5", status=75)
    ingot(*command)
    ingot("train", "run/config.yaml", "out=again")
    assert weights("run") == weights("again") == weights("unbroken")


def test_another_optimizer_takes_over_neither_state_nor_rates(command):
    ingot(*command, "optim.name=shampoo", "train.stop_at=5", status=75)
    command += ["optim.name=muon", "train.stop_at=7"]
    assert "--allow-change optim.name" in refusal(*command)
    message = ingot(*command, "--allow-change", "optim.name", status=75).stderr
    assert "The optimizer starts afresh on 20 tensors" in message
    assert "optim.adamw.lr=0.003" in message
    # The companion's rate was chosen beside Muon's, and moves with it.
    message = ingot(*command, "optim.lr=0.01", "--allow-change", "optim.lr").stderr
    assert "optim.adamw.lr=0.0015" in message


def test_a_branch_keeps_the_averages_of_frozen_tensors_and_no_rate_of_another_group(command):
    command += ["optim.schedule_free=true"]
    ingot(*command, "optim.groups=[{role: matrix, name: muon}]", "train.steps=6", "out=first")
    branch = ["checkpoint.from=first", "train.only=[model.norm]"]
    message = ingot(*command, *branch, "optim.groups=[{role: vector, eps: 1e-9}]").stderr
    assert "optim.groups.0.lr" not in message
    first, second = (load_file(f"{run}/model/model.safetensors") for run in ("first", "run"))
    assert [name for name in first if not first[name].equal(second[name])] == ["model.norm.weight"]


def test_plan_shows_each_tensors_optimizer_rate_decay_and_state():
    settings = ["optim={name: muon, adamw: {lr: 0.5}}", "train.only=[norm, 0.mlp]"]
    plan = json.loads(ingot("plan", *settings, "--json").stdout)
    tensors = {each["name"].removeprefix("model."): each for each in plan["tensors"]}
    picks = {
        name: [tensors[f"{name}.weight"].get(key) for key in ("optimizer", "lr", "weight_decay")]
        for name in ("norm", "layers.0.mlp.up_proj", "embed_tokens")
    }
    assert list(picks.values()) == [["adamw", 0.5, 0], ["muon", 0.02, 0.1], [None] * 3]
    assert sum(plan["state_bytes"].values()) == plan["memory"]["optimizer"]
    assert "muon    lr 0.02" in ingot("plan", *settings).stdout
    assert "train.only.1" in refusal("plan", "train.only=[norm, nothing]")


def test_keys_that_nothing_reads_are_named():
    idle = ["optim.momentum=0.5", "optim.kron.lr=0.1", "optim.adamw.lr=1", "optim.rounding=kahan"]
    idle += ["optim.schedule_free_power=1", "schedule.decay=5", "train.only_steps=3"]
    idle += ["model.mup.input_alpha=2", "parallel.reduce=micro", "profile.count=2"]
    message = ingot("plan", *idle, "optim.groups=[{match: up, atan: false}]").stderr
    for key in [*(setting.partition("=")[0] for setting in idle), "optim.groups.0.atan"]:
        assert f"{key} has no effect here" in message
    ellis = "{match: up, name: ellis, eps_in_sqrt: true, weight_decay: 0.1}"
    groups = f"optim.groups=[{ellis}, {{match: ., momentum_min: 0.5}}]"
    message = ingot("plan", "optim.name=muon", groups).stderr
    for words in ("0.eps_in_sqrt has no", "0.weight_decay is very large", "1.momentum_min has no"):
        assert f"optim.groups.{words}" in message
    assert "optim.groups.1 matches model.embed_tokens.weight, which" in message


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_schedule_free_saves_exports_and_scores_the_average(command, book, precision):
    Path("valid.txt").write_text(book.read_text()[:500])
    command += ["optim.schedule_free=true", "data.valid=valid.txt", "optim.lr=0.03"]
    ingot(*command, f"train.precision={precision}", "checkpoint.export_dtype=fp32")
    assert len(set(metrics("run", "lr"))) == 1
    last = pytest.approx(
        metrics("run", "valid_loss")[-1], rel=1e-6 if precision == "fp32" else 2e-3
    )
    assert loss_of("run", "valid.txt") == loss_of("run/checkpoints/step-12", "valid.txt") == last
    live = load_file("run/checkpoints/step-12/weights.safetensors")["model.embed_tokens.weight"]
    assert live.dtype == torch.float32
    assert not torch.equal(
        live, load_file("run/model/model.safetensors")["model.embed_tokens.weight"]
    )


def test_a_resume_on_either_side_of_the_thaw_changes_no_bit(command):
    command += ["train.only=[embed_tokens]", "train.only_steps=4"]
    ingot(*command, "out=unbroken")
    for stop in (3, 4, 5):
        ingot(*command, f"train.stop_at={stop}", status=75)
        state = load_file(f"run/checkpoints/step-{stop}/optimizer.safetensors")
        assert len(state) == (2 if stop <= 4 else 40)
    ingot(*command)
    assert weights("run") == weights("unbroken")


def test_an_infinite_schedule_keeps_the_checkpoint_that_a_longer_run_goes_on_from(command):
    command += ["schedule={name: infinite, warmup: 2, cooldown: 3, anneal: 4}", "eval.every=0"]
    command += ["checkpoint={every: 1, keep: 1}"]
    ingot(*command, "out=short")
    assert [line["step"] for line in metrics("short") if "valid_loss" in line] == [8, 12]
    command += ["train.steps=20"]
    ingot(*command, "out=long")
    message = ingot(*command, "checkpoint.from=short/checkpoints/step-8").stderr
    assert "warning" not in message
    assert weights("run") == weights("long")
    assert checkpoints() == ["step-16", "step-20", "step-8"]
    moved = ["out=moved", "schedule.cooldown=0.6", "checkpoint.from=short/checkpoints/step-8"]
    assert "the rate jumps" in ingot(*command, *moved).stderr


@pytest.mark.parametrize("tied", ["true", "false"])
def test_a_saved_mup_model_has_its_multipliers_folded_in(command, book, tied):
    Path("valid.txt").write_text(book.read_text()[:500])
    command += ["model.mup={base_width: 8, input_alpha: 3, output_alpha: 2}", "optim.lr=0.05"]
    command += [f"model.tie_word_embeddings={tied}", "model.attention_bias=true"]
    ingot(*command, "data.valid=valid.txt")
    assert "mup" not in Path("run/model/config.json").read_text()
    last = pytest.approx(metrics("run", "valid_loss")[-1], rel=1e-5)
    assert loss_of("run", "valid.txt") == loss_of("run/checkpoints/step-12", "valid.txt") == last


def test_the_coordinate_check_is_flat_only_with_mup():
    def growth(*settings):
        sizes = []
        for width in (64, 256):
            command = ["train", f"model.config={TINY_LLAMA}", f"data.train={TOKENS}", *SMALL]
            command += [
                f"model={{hidden_size: {width}, intermediate_size: {3 * width}, head_dim: 16}}"
            ]
            command += [f"model.num_attention_heads={width // 16}", "model.initializer_range=0.02"]
            command += ["train={steps: 5, clip: 0}", "optim.lr=0.01", "schedule.name=constant"]
            ingot(*command, *settings, "log.activations=true", "out=run", "--restart")
            sizes.append(metrics("run", "act/mlp")[-1])
        return sizes[1] / sizes[0]

    assert 0.7 < growth("model.mup.base_width=64") < 1.4
    assert growth() > 5
