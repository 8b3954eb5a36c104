"""Depth-recurrent models: their export, their depth at inference, and what training draws."""

import json
import shutil
import statistics
from pathlib import Path

import pytest
import torch
from harness import REFERENCE, ingot, metrics, refusal
from models import (
    IDS,
    ON_TOKENS,
    assert_equal_greedy_text,
    assert_equal_step,
    assert_serves_evaluation_tools,
    config_of,
    load_with_its_code,
    model_keys,
    scores,
    shaken_model,
    tensors_of,
    their_loss,
)
from safetensors.torch import load_file

SIZE = model_keys(arch="recurrent", hidden_size=32, num_attention_heads=4)
SIZE += model_keys(prelude_layers=1, core_layers=2, coda_layers=1)
FRESH = ["train", "out=run", *ON_TOKENS, *SIZE]
UNROLLED = ["recurrence.sampler=fixed", "recurrence.mean=3", "recurrence.state_std=0"]
BLOCKS = {
    "llama": {"num_key_value_heads": 2, "rope_scaling": {"rope_type": "linear", "factor": 2.0}},
    "olmo2": {"num_key_value_heads": 2},
    "sandwich": {},
}
OPTIONS = {
    "attention_gate": True,
    "qk_norm": "head",
    "clip_qkv": 2.0,
    "smear_gate_size": 8,
    "mlp_inner_norm": True,
    "attn_output_norm": True,
    "final_logit_softcapping": 4.0,
    "sliding_window": 5,
    "sliding_window_pattern": 2,
}


@pytest.mark.parametrize(
    ("block", "keys"), [*BLOCKS.items(), ("llama", OPTIONS)], ids=[*BLOCKS, "options"]
)
def test_an_export_has_the_gradients_and_text_of_the_unrolled_model(block, keys):
    shaken_model(*SIZE, *model_keys(block=block, **keys), *UNROLLED)
    config = config_of("run/model")
    assert (config["model_type"], config["mean_recurrence"]) == ("huginn_raven", 3)
    assert "tie_word_embeddings" not in config
    model = load_with_its_code("run/model", state_std=0)
    assert_equal_step("run/model", model, *UNROLLED)
    assert_equal_greedy_text("run/model", model, UNROLLED[2], "recurrence.eval=5", num_steps=5)
    assert_serves_evaluation_tools(model)


@pytest.mark.parametrize(("case", "depth"), [("fixed", 5), ("huginn", 4)])
def test_a_published_folder_is_written_again_and_gives_the_logits_of_the_original(case, depth):
    folder = REFERENCE / f"cases/recurrent-{case}"
    ingot("train", folder / "run.yaml", "out=run", "train.steps=1", "optim.lr=0")
    torch.testing.assert_close(tensors_of("run/model"), tensors_of(folder / "model"))
    changed = {"auto_map", "mean_recurrence", "mean_backprop_depth", "effective_expected_depth"}
    kept = {name: v for name, v in config_of(folder / "model").items() if name not in changed}
    assert {name: config_of("run/model").get(name) for name in kept} == kept

    model = load_with_its_code("run/model", state_std=0)
    expected = load_file(folder / "detail.safetensors")
    for steps in (1, depth, 12):
        logits = model(IDS[None, :8], num_steps=steps).logits[0]
        torch.testing.assert_close(logits, expected[f"logits_r{steps}"])
    greedy = model.generate(IDS[None, :8], max_new_tokens=12, do_sample=False, num_steps=depth)
    assert greedy[0, 8:].tolist() == expected["greedy"].tolist()


def test_the_authors_files_travel_with_a_folder_that_has_them():
    shutil.copytree(REFERENCE / "cases/recurrent-fixed/model", "source")
    names = ["raven_config_minimal.py", "raven_modeling_minimal.py"]
    for name in names:
        Path("source", name).write_text(f"# {name}\n")
    ingot("train", "model.from=source", "out=run", *ON_TOKENS, "train.steps=1", *UNROLLED)
    assert [Path("run/model", name).read_text() for name in names] == [f"# {n}\n" for n in names]


def test_one_evaluation_serves_every_depth_and_the_seed_fixes_the_first_state():
    shaken_model(*SIZE, "model.block=sandwich", *UNROLLED)
    model = load_with_its_code("run/model", state_std=0)
    printed = scores("run/model", "recurrence.eval=[1,2,4]", UNROLLED[2], length=32)
    for depth in (1, 2, 4):
        expected = their_loss(model, 2, 32, num_steps=depth).item()
        assert printed["by_recurrence"][str(depth)]["loss"] == pytest.approx(expected, rel=1e-5)
    assert printed["loss"] == printed["by_recurrence"]["4"]["loss"]
    noisy = ["recurrence.eval=1", "recurrence.state_std=1"]
    losses = [scores("run/model", *noisy, f"seed={n}", length=32)["loss"] for n in (1, 1, 2)]
    assert losses[0] == losses[1] != losses[2]


def test_memory_is_the_same_at_8_and_200_iterations():
    def peak(depth, backprop):
        keys = f"recurrence={{sampler: fixed, mean: {depth}, backprop: {backprop}}}"
        keys = [keys, "train.recompute=none", "train.steps=1", "profile={every: 1, memory: true}"]
        ingot(*FRESH, *keys, "model.core_layers=1", "--restart")
        events = json.loads(Path("run/memory/step-1/rank-0.json").read_text())["events"]
        assert len(events) < 100_000, "the history has lost its start"
        held = highest = 0
        for event in events:
            held += event["bytes"] if event["action"] == "allocate" else -event["bytes"]
            highest = max(highest, held)
        return highest

    assert peak(200, 4) == peak(8, 4) < 0.8 * peak(8, 8)


def test_the_log_shows_the_draws_both_curricula_and_the_throttled_rate():
    keys = "recurrence={mean: 8, backprop: 4, warmup: 8, backprop_warmup: 12, throttle: true}"
    tiny = ["train.seq_len=4", "train.batch_size=1", "model.core_layers=1"]
    ingot(*FRESH, *tiny, keys, "train.steps=300")
    lines = metrics("run")
    assert [line["mean_recurrence"] for line in lines[:10]] == [1, 1, 2, 3, 4, 5, 6, 7, 8, 8]
    assert [line["max_backprop"] for line in lines[:10]] == [1, 1, 2, 2, 3, 3, 3, 3, 4, 4]
    for line in lines:
        assert line["backprop"] == min(line["recurrence"], line["max_backprop"])
        assert line["lr_loop"] == pytest.approx(line["lr"] / line["backprop"])
    # 1 + Poisson of a lognormal with mean 8: mean 9, and deviation 5.1.
    depths = [line["recurrence"] for line in lines[10:]]
    assert statistics.mean(depths) == pytest.approx(9, abs=1.2)
    assert statistics.stdev(depths) == pytest.approx(5.1, abs=1.3)


def test_a_fresh_model_starts_with_huginns_deviations():
    keys = ["model.block=sandwich", "model.hidden_size=128", "recurrence.mean=4", "optim.lr=0"]
    ingot(*FRESH, *keys, "train.steps=1")
    deviation = (2 / (5 * 128)) ** 0.5
    values = config_of("run/model")["init_values"]
    assert (values["std"], values["embed_scale"]) == pytest.approx((deviation, 128**0.5))
    for name, tensor in tensors_of("run/model").items():
        if tensor.dim() == 2:
            wanted = deviation / (2 * (1 + 1 + 2 * 4)) ** 0.5 if ".proj" in name else deviation
            assert tensor.std().item() == pytest.approx(wanted, rel=0.05), name
            assert tensor.abs().max() <= 3.0001 * wanted, name


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (["recurrence.mean=4"], "recurrence.mean"),
        ([*SIZE, "model.core_layers=0"], "model.core_layers"),
        ([*SIZE, "model.anchor=exogenous"], "model.anchor"),
        ([*SIZE, "model.qk_bias=true", "model.num_key_value_heads=2"], "qk_bias"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, named):
    assert named in refusal("plan", *settings)
