"""plan, generate, tokenize, bench and the help."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT, SMALL, TINY_LLAMA, ingot

SAMPLE = ["generate", TINY_LLAMA, "tokenizer=bytes", "--max-tokens", 20]


def test_plan_counts_a_known_model_and_writes_nothing():
    plan = json.loads(
        ingot("plan", ROOT / "bench/shapes/135m.yaml", "train.tokens=1M", "--json").stdout
    )
    assert (
        plan["parameters"] == sum(tensor["parameters"] for tensor in plan["tensors"]) == 134_515_008
    )
    assert (plan["steps"], plan["tokens"]) == (977, 977 * 1024)
    assert plan["flops_per_token"] == 6 * (134_515_008 - 61 * 576) + 12 * 30 * 576 * 1024
    assert plan["memory"]["optimizer"] == 8 * 134_515_008
    assert not list(Path().iterdir())


def test_plan_sizes_a_model_that_would_not_fit():
    done = ingot("plan", "model.hidden_size=16384", "model.num_hidden_layers=2000")
    assert "model.layers.1999.mlp.down_proj.weight" in done.stdout
    assert "choose a smaller model" in done.stderr


def test_sampling_depends_on_the_seed_alone():
    first = ingot(*SAMPLE, "--prompt", "a", "--seed", 1).stdout
    assert first == ingot(*SAMPLE, "--prompt", "a", "seed=1", "threads=1").stdout
    assert first != ingot(*SAMPLE, "--prompt", "a", "--seed", 2).stdout
    greedy = ingot(*SAMPLE, "--prompt", "a", "--temperature", 0).stdout
    assert greedy == ingot(*SAMPLE, "--prompt", "a", "--top-k", 1).stdout


def test_without_a_prompt_each_line_is_one():
    greedy = [*SAMPLE, "--temperature", 0]
    answers = [ingot(*greedy, "--prompt", prompt).stdout + "\n" for prompt in ("ab", "cd")]
    assert ingot(*greedy, input="ab\n\ncd\r\nquit\nef\n").stdout == "".join(answers)


def test_a_prompt_longer_than_the_context_keeps_its_end():
    end = "0123456789abcdef" * 8
    assert (
        ingot(*SAMPLE, "--prompt", "x" * 500 + end).stdout == ingot(*SAMPLE, "--prompt", end).stdout
    )


def test_spare_rows_are_never_sampled():
    Path("a.txt").write_text("a" * 2000)
    ingot("train", "data.train=a.txt", "out=run", *SMALL, "model.vocab_size=20000", "optim.lr=0")
    # Nearly all of this model's probability is on ids that have no token, and would print nothing.
    assert (
        len(
            ingot("generate", "run", "--prompt", "a", "--max-tokens", 20, "--temperature", 1).stdout
        )
        > 15
    )


def test_tokenize_prints_a_line_per_document():
    Path("rows.jsonl").write_text('{"body": "hé"}\n{"body": ""}\n', encoding="utf-8")
    printed = ingot("tokenize", "--tokenizer", "bytes", "rows.jsonl", "data.text_field=body").stdout
    assert [json.loads(line) for line in printed.splitlines()] == [[104, 195, 169], []]


def test_bench_reports_figures_that_agree_with_each_other():
    figures = json.loads(ingot("bench", *SMALL, "--steps", 3, "--json").stdout)
    plan = json.loads(ingot("plan", *SMALL, "--json").stdout)
    assert figures["tokens_per_second"] == pytest.approx(128 / figures["step_seconds"])
    causal = plan["flops_per_token"] - 6 * 2 * 32 * 32
    assert figures["flops_per_second"] == pytest.approx(figures["tokens_per_second"] * causal)
    assert all(
        figures[key] > 0
        for key in ("gemm_flops_per_second", "peak_memory_bytes", "first_step_seconds")
    )


def test_a_profile_accounts_for_the_whole_step_and_its_arithmetic():
    command = ["bench", *SMALL, "model.hidden_size=128", "--steps", 3, "--profile"]
    figures = json.loads(ingot(*command, "--json").stdout)
    rows = {row["op"]: row for row in figures["profile"]}
    assert sum(row["share"] for row in rows.values()) == pytest.approx(1)
    attention, adamw = rows["attention"], rows["adamw"]
    pairs = 4 * 32 * 33 / 2
    assert attention["flops_per_second"] * attention["seconds"] == pytest.approx(
        2 * 12 * 128 * pairs
    )
    assert adamw["of_bound"] == pytest.approx(
        adamw["bytes_per_second"] / figures["memory_bytes_per_second"]
    )
    assert re.search(r"^mlp products +[\d.]+% +[\d.]+ +[\d.]+ G", ingot(*command).stdout, re.M)


def test_help_lists_commands_flags_and_keys():
    assert "generate" in ingot("--help").stdout
    text = ingot("train", "--help").stdout
    assert "--restart" in text
    assert "optim.betas=[0.9, 0.95]" in text
    assert "optim.betas" not in ingot("eval", "--help").stdout


def test_the_key_reference_is_current():
    assert (ROOT / "docs/keys.md").read_text() == ingot("keys").stdout, (
        "run ./ingot keys > docs/keys.md"
    )


def test_eval_scores_every_data_flag():
    Path("a.txt").write_text("abc")
    Path("b.txt").write_text("de")
    done = ingot("eval", TINY_LLAMA, "--data", "a.txt", "--data", "b.txt", "tokenizer=bytes")
    assert json.loads(done.stdout)["tokens"] == 5


def test_an_empty_prompt_may_be_written_either_way():
    assert (
        ingot(*SAMPLE, "--prompt=", "--seed", 3).stdout
        == ingot(*SAMPLE, "--prompt", "", "--seed", 3).stdout
    )


@pytest.mark.parametrize(
    "keys",
    [
        "eval.rows=1",
        "schedule.min_ratio=0.5 schedule.name=constant",
        "schedule.warmup=1M",
        "optim.groups.0.match=nothing",
    ],
)
def test_a_key_that_cannot_act_draws_a_warning(book, keys):
    name = keys.split("=")[0].removesuffix(".match")
    assert f"warning: {name}" in ingot("plan", f"data.train={book}", *keys.split()).stderr
