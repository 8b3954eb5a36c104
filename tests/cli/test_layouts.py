"""Tensor and expert groups of real ranks. unit/train/layouts_test.cpp has each pair of settings."""

import json
from pathlib import Path

import pytest
from harness import BINARY, REFERENCE, SMALL, ingot, metrics, refusal, shared, weights
from ranks import assert_same_run, assert_same_tensor_stats, write_uneven_chats

from check.reference_cases import Case

CASES = {case.name: case for case in Case.all_in(REFERENCE / "cases")}
TENSOR = ["--ranks", "2", "parallel.tensor=2"]
EXPERT = ["--ranks", "2", "parallel.expert=2"]
SHARDED = ["--ranks", "4", "parallel.tensor=2", "parallel.shard=2"]
BALANCE = ("experts/max_violation", "experts/cv_max", "experts/cumulative/cv", "router_aux_loss")
SPARSE = "model={arch: glm4_moe, num_attention_heads: 4, router_aux_loss_coef: 0.1}"


def planned(*settings):
    return json.loads(ingot("plan", *settings, "--json").stdout)


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", SPARSE, *SMALL, "train.clip=0.5"]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("muon-ns-recurrent", SHARDED),
        ("moe-deepseek-v3", SHARDED),
        ("arch-gpt2-document", TENSOR),
        ("arch-gpt2-document", [*TENSOR, "parallel.tensor_chunks=3"]),
        ("muon-ns-recurrent", [*SHARDED, "parallel.tensor_chunks=4"]),
        ("moe-qwen3", EXPERT),
    ],
)
def test_a_layout_gives_the_original_numbers(name, layout):
    assert CASES[name].faults(BINARY, layout) == []


def test_lora_on_packed_chats_logs_and_saves_what_one_rank_does():
    write_uneven_chats("chats.jsonl")
    Path("sums.jsonl").write_text(json.dumps({"question": "One and two?", "answer": "#### 3"}))
    choices = REFERENCE / "cases/hellaswag/items.jsonl"
    command = ["train", f"model.from={REFERENCE / 'cases/moe-glm4/model'}", "tokenizer=bytes"]
    command += ["data={train: chats.jsonl, valid: 0.05}", "lora={rank: 2, dropout: 0.1}"]
    command += ["train={steps: 3, seq_len: 128, batch_size: 3, micro_batch: 1, precision: fp32}"]
    command += ["log={activations: true, tensor_stats: 3, peak_flops: 1e9}", "optim.lr=0.01"]
    command += [f"eval.tasks={{hellaswag: {choices}, sums: {{path: sums.jsonl, max_tokens: 4}}}}"]
    command += ["eval.at_start=false"]
    ingot(*command, "out=one")
    ingot(*command, "out=run", *SHARDED, "parallel.expert=2")
    want = metrics("one")[-1]
    keys = [key for key in want if key.startswith(("act/", "experts/", "padding/", "weight_rms/"))]
    assert {key.split("/")[0] for key in keys} == {"act", "experts", "padding", "weight_rms"}
    assert_same_run("run", "one", ["loss", "loss_max", "targets", "grad_norm", "valid_loss", *keys])
    for task in ("hellaswag", "sums"):
        assert metrics("run", "tasks")[-1][task] == pytest.approx(want["tasks"][task], rel=2e-5)
    assert_same_tensor_stats("run", "one")


def test_a_run_goes_from_a_tensor_group_to_an_expert_group_to_one_rank(command):
    command += ["train.batch_size=3", "train.micro_batch=1", "eval.every=4", "log.activations=true"]
    ingot(*command, "out=unbroken")
    ingot(*command, "out=run", "train.stop_at=4", *TENSOR, status=75)
    ingot(*command, "out=run", "train.stop_at=8", *EXPERT, "parallel.shard=2", status=75)
    ingot(*command, "out=run")
    assert metrics("run", "ranks") == [2] * 8 + [1] * 4
    keys = ("loss", "grad_norm", "valid_loss", "tokens", "act/attention", "act/mlp", *BALANCE)
    assert_same_run("run", "unbroken", keys)


def test_cumulative_balance_and_the_biases_histograms_are_logged(command):
    ingot(*command, "out=run", "log.tensor_stats=6")
    stepwise, summed = metrics("run", "experts/cv"), metrics("run", "experts/cumulative/cv")
    assert summed[0] == stepwise[0]
    assert summed[-1] != stepwise[-1]
    manifest = json.loads(Path("run/checkpoints/step-12/manifest.json").read_text())
    config = json.loads(Path("run/model/config.json").read_text())
    sparse = config["num_hidden_layers"] - config["first_k_dense_replace"]
    choices = manifest["tokens"] * config["num_experts_per_tok"] * sparse
    assert sum(manifest["expert_choices"]) == choices
    lines = map(json.loads, Path("run/tensor_stats.jsonl").read_text().splitlines())
    biases = [line for line in lines if line["name"].endswith("e_score_correction_bias")]
    assert len(biases) == 2 * sparse
    for line in biases:
        assert sum(line["weight"]["histogram"]) == config["n_routed_experts"]
        assert line["weight"]["min"] < 0 < line["weight"]["max"]
        assert line["grad"]["norm"] == 0


def test_the_same_layout_resumes_to_the_bit_and_exports_as_it_saves(command):
    command += ["--ranks", "4", "parallel={tensor: 2, expert: 2}", "model.num_key_value_heads=1"]
    command += ["train.steps=4", "train.precision=bf16", "optim={name: muon, stack: true}"]
    ingot(*command, "out=unbroken")
    ingot(*command, "out=run", "train.stop_at=2", status=75)
    ingot(*command, "out=run")
    assert weights("run") == weights("unbroken")
    ingot("export", "run", "--out", "exported")
    assert Path("exported/model.safetensors").read_bytes() == weights("run")


# How many tokens travel to an expert depends on the router, and `plan` takes it to be even.
@pytest.mark.parametrize(("layout", "rel"), [(TENSOR, 0.01), (EXPERT, 0.05)])
def test_a_group_sends_what_was_planned(command, layout, rel):
    command += [*layout, "model.hidden_size=128", "model.first_k_dense_replace=0", "optim.lr=0"]
    command += ["train={steps: 3, seq_len: 256, micro_batch: 1, recompute: 2}", "data.valid=null"]
    ingot(*command, "out=run")
    sent = planned(*command[1:])["layout"]["sent_bytes"]
    assert metrics("run", "sent_bytes")[1] == pytest.approx(sent, rel=rel)


@pytest.mark.parametrize("layout", [TENSOR, EXPERT])
def test_a_group_needs_the_memory_that_was_planned(layout):
    run = ["model={arch: qwen3_moe, hidden_size: 512, num_hidden_layers: 4}", "threads=1"]
    run += ["train={seq_len: 256, batch_size: 2, precision: fp32}", "log.peak_flops=1e9"]
    done = ingot("bench", *run, *layout, "--steps", 1, "--warmup", 1, "--json")
    memory = planned(*run, *layout)["memory_bytes"]
    assert memory == pytest.approx(json.loads(done.stdout)["peak_memory_bytes"], rel=0.15)
    assert memory < 0.75 * planned(*run)["memory_bytes"]


@pytest.mark.parametrize(
    ("model", "key", "message"),
    [
        ("{num_attention_heads: 6}", "tensor", "one of 1, 2, and"),
        ("{num_attention_heads: 12, num_key_value_heads: 6}", "tensor", "ranks, also 3, 6, 12"),
        ("{num_attention_heads: 4, intermediate_size: 3}", "tensor", "one of 1, 2, and"),
        ("{num_experts: 6}", "expert", "one of 1, 2, and"),
        ("{num_experts: 0}", "expert", "has no experts"),
    ],
)
def test_a_group_that_the_model_cannot_take_is_refused_with_those_it_can(model, key, message):
    refused = refusal("plan", f"model={model}", "model.hidden_size=48", f"parallel.{key}=4")
    assert f"parallel.{key}: " in refused
    assert message in refused


def test_plan_offers_the_other_groups_and_counts_the_pass_that_looks_ahead():
    run = [SPARSE, *SMALL, "model.num_experts=6", "train.batch_size=8", "--ranks", "4"]
    plan = planned(*run, "parallel.tensor=2")
    groups = [(each["tensor"], each["expert"], each["shard"]) for each in plan["other_layouts"]]
    assert groups == [(1, 1, 4), (1, 2, 4), (2, 2, 2), (4, 1, 1)]
    assert [(each["tensor"], each["shard"]) for each in plan["layouts"]] == [(2, 1), (2, 2)]
    assert plan["look_ahead_flops_per_token"] == 0

    plan = planned(*run, "train.micro_batch=1")
    head = 6 * 32 * plan["config"]["model"]["vocab_size"]
    assert 3 * plan["look_ahead_flops_per_token"] == pytest.approx(plan["flops_per_token"] - head)
    by_row = planned(*run, "train.micro_batch=1", "train.router_aux_scope=row")
    assert by_row["look_ahead_flops_per_token"] == 0


def test_plan_sizes_qwen3_30b_on_64_devices():
    run = [f"model.config={shared('data/configs/qwen3-30b-a3b.json')}", "--device-memory", "80GB"]
    run += ["train={seq_len: 4096, batch_size: 256}", "parallel={shard: 32, tensor: 2, expert: 8}"]
    plan = planned(*run)
    # A token leaves out 120 of the 128 experts in each of 48 blocks.
    assert plan["parameters"] == 30_532_122_624
    assert plan["active_parameters"] == plan["parameters"] - 48 * 120 * 3 * 2048 * 768
    kept = sum(plan["memory"][part] for part in ("weights", "gradients", "optimizer"))
    assert (plan["ranks"], kept) == (64, pytest.approx(16 * plan["parameters"] / 64, rel=0.001))
