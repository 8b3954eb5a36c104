"""The benchmark's arithmetic and choices, with a mock in ingot's place."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from mock_project import REPOSITORY, write_script

from bench import measure, plain_llama, transformers_llama
from bench.errors import BenchError
from bench.results import Comparison, IngotRun, PytorchRun
from bench.shape import GPU_SHAPES, SHAPE_FOLDER, STANDARD_SHAPES, Shape

TINY = (SHAPE_FOLDER / "tiny.yaml").read_text()


def ingot_run(speed, memory):
    return IngotRun(speed, 1e9, 2e9, memory, 0.5, "fp32", 1, 1.0)


def pytorch_run(mode, seconds, memory=1):
    return PytorchRun(mode, 100 / seconds, memory, [seconds], compiled_afresh=False)


def test_ratios_set_ingots_worse_run_against_pytorchs_best_mode():
    comparison = Comparison(
        shape="any",
        warmup=1,
        steps=1,
        ingot_runs=[ingot_run(400, memory=20), ingot_run(300, memory=10)],
        pytorch_runs=[pytorch_run("lean", 1.0, memory=40), pytorch_run("fast", 0.5, memory=80)],
        dropped_modes=[],
        kept_pages_runs=[pytorch_run("lean", 0.4, memory=5), pytorch_run("fast", 0.45)],
    )
    assert comparison.kept_pages_speed_ratio == 1.2
    assert comparison.speed_ratio == 1.5
    assert comparison.memory_ratio == 0.25
    assert comparison.memory_ratio_to_leanest == 0.5


@pytest.mark.parametrize(
    ("autocast_seconds", "dropped"),
    [(0.5, []), (1.9, []), (2.1, ["compile-bf16"]), (None, ["eager-bf16", "compile-bf16"])],
)
def test_autocast_is_dropped_only_when_it_is_hopeless(monkeypatch, autocast_seconds, dropped):
    def run_pytorch(_setup, mode, _limit):
        seconds = autocast_seconds if mode == "eager-bf16" else 1.0
        return seconds and pytorch_run(mode, seconds)

    monkeypatch.setattr(measure, "run_pytorch", run_pytorch)
    runs = measure.run_modes(measure.Setup(Shape.load("tiny"), 1, 1, 1), list(measure.MODE_FLAGS))
    assert [mode for mode in measure.MODE_FLAGS if mode not in runs] == dropped


def test_each_mode_that_could_win_runs_again_with_an_allocator_that_keeps_its_pages(monkeypatch):
    def run_pytorch(setup, mode, _limit):
        assert measure._environment(setup)["MALLOC_MMAP_MAX_"] == "0"
        return pytorch_run(mode, 1.0)

    monkeypatch.setattr(measure, "run_pytorch", run_pytorch)
    runs = {mode: pytorch_run(mode, time) for mode, time in {"a": 1.9, "b": 1, "c": 2.1}.items()}
    kept = measure.run_with_kept_pages(measure.Setup(Shape.load("tiny"), 1, 1, 1), runs)
    assert [run.mode for run in kept] == ["a", "b"]


@pytest.mark.parametrize("name", STANDARD_SHAPES + GPU_SHAPES)
def test_standard_shapes_load_by_name(name):
    assert Shape.load(name).name == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TINY + "  lr: 0.1\n", "optim.lr"),
        (TINY.replace("adamw", "muon"), "optim.name"),
        (TINY.replace("  seq_len: 128\n", ""), "train.seq_len"),
        (TINY.replace("4096", "4k"), "model.vocab_size"),
        ("- a list\n", "expected sections"),
    ],
)
def test_a_shape_that_the_sides_could_read_differently_is_refused(tmp_path, text, message):
    (tmp_path / "shape.yaml").write_text(text)
    with pytest.raises(BenchError, match=message):
        Shape.load(str(tmp_path / "shape.yaml"))


def compare(tmp_path, ingot_body):
    ingot = tmp_path / "ingot"
    write_script(ingot, f'#!/bin/sh\n[ "$1" != --version ] || exec echo 9.9\n{ingot_body}\n')
    (tmp_path / "micro.yaml").write_text(TINY.replace("batch_size: 16", "batch_size: 1"))
    command = [sys.executable, "-m", "bench.compare", tmp_path / "micro.yaml", "--ingot", ingot]
    command += ["--mode=eager-fp32", "--threads=1", "--steps=3", "--json", tmp_path / "out.json"]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)


def test_a_run_reports_both_sides_and_succeeds_even_if_ingot_loses(tmp_path):
    output = json.dumps(vars(ingot_run(0.001, memory=10**6)))
    result = compare(tmp_path, f"echo \"$@\" >> {tmp_path}/calls; echo '{output}'")
    assert result.returncode == 0, result.stderr
    assert "1 threads; ingot 9.9, PyTorch" in result.stdout
    assert "(eager-fp32)" in result.stdout

    call = f"bench {tmp_path}/micro.yaml --json device=cpu threads=1 train.precision=auto"
    call += " train.batch_size=1 --warmup 2 --steps 3"
    assert (tmp_path / "calls").read_text().splitlines() == [call, call]
    (comparison,) = json.loads((tmp_path / "out.json").read_text())["comparisons"]
    (pytorch,) = comparison["pytorch_runs"]
    assert len(pytorch["step_seconds"]) == 3
    assert pytorch["tokens_per_second"] == 128 / sorted(pytorch["step_seconds"])[1]
    assert comparison["speed_ratio"] == 0.001 / pytorch["tokens_per_second"]


def test_a_failure_of_ingot_fails_the_run_with_its_message(tmp_path):
    result = compare(tmp_path, "echo 'out of memory' >&2; exit 1")
    assert (result.returncode, result.stdout) == (1, "")
    assert "out of memory" in result.stderr


def test_paired_turns_give_a_ratio_each_from_one_pytorch_process(monkeypatch):
    slower_each_turn = (
        "import sys\n"
        "for turn, _ in enumerate(sys.stdin, 2):\n"
        "    print('{\"step_seconds\": [%d]}' % turn, flush=True)"
    )
    command = [sys.executable, "-c", slower_each_turn]
    monkeypatch.setattr(measure, "_pytorch_command", lambda *_: command)
    monkeypatch.setattr(measure, "run_ingot", lambda *_: ingot_run(1, memory=1))
    setup = measure.Setup(Shape.load("tiny"), 1, 1, 1)
    assert measure.paired_ratios(setup, None, "fp32", "eager-fp32", rounds=3) == [2, 3, 4]


def test_the_plain_llama_computes_what_that_of_transformers_does():
    shape = replace(Shape.load("tiny"), num_key_value_heads=2, seq_len=16)
    plain, usual = plain_llama.Llama(shape), transformers_llama.Llama(shape)
    decoder = usual.model.model
    weights = {"embedding": decoder.embed_tokens, "norm": decoder.norm, "head": usual.model.lm_head}
    state = {f"{name}.weight": module.weight for name, module in weights.items()}
    for index, layer in enumerate(decoder.layers):
        attention, mlp = layer.self_attn, layer.mlp
        for name, modules in {
            "attention_norm": [layer.input_layernorm],
            "qkv": [attention.q_proj, attention.k_proj, attention.v_proj],
            "out": [attention.o_proj],
            "mlp_norm": [layer.post_attention_layernorm],
            "gate_up": [mlp.gate_proj, mlp.up_proj],
            "down": [mlp.down_proj],
        }.items():
            state[f"blocks.{index}.{name}.weight"] = torch.cat([each.weight for each in modules])
    plain.load_state_dict(state)
    tokens = torch.arange(32).view(2, 16)
    for model in (plain, usual):
        model(tokens).backward()
    torch.testing.assert_close(plain.embedding.weight.grad, decoder.embed_tokens.weight.grad)
