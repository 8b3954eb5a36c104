"""ExoFormer, NormFormer and their options on other families, beside the code they export."""

import json
import math
from pathlib import Path

import pytest
import torch
from harness import REFERENCE, ROOT, TINY_LLAMA, ingot, metrics, refusal, weights
from models import (
    IDS,
    ON_TOKENS,
    assert_equal_greedy_text,
    assert_equal_step,
    assert_serves_evaluation_tools,
    config_of,
    load,
    load_with_its_code,
    model_keys,
    moved_model,
    scores,
    shaken_model,
    tensors_of,
    their_loss,
)
from safetensors.torch import load_file

SIZE = model_keys(hidden_size=32, num_hidden_layers=3, num_attention_heads=4)
FRESH = ["train", "out=run", *ON_TOKENS, *SIZE, "model.arch=exoformer"]
ACROSS_LAYERS = {"smear_gate_size": 12, "embedding_mix": True, "backout": True}
NO_DROPOUT = {"attention_dropout": 0, "embedding_dropout": 0, "residual_dropout": 0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16}
OPTIONS = {
    "exoformer": ACROSS_LAYERS | {"clip_qkv": 2.0, "final_logit_softcapping": 4.0},
    "normformer": {"attn_logit_softcapping": 2.0, "num_key_value_heads": 2},
    "llama": {
        "anchor": "internal",
        "anchor_norm": ["q", "v"],
        "anchor_granularity": "headwise",
        "qk_norm": "head",
        "clip_qkv": 1.5,
        "norm_position": "both",
        "norm_bias": True,
        "mlp_gated": False,
        "hidden_act": "gelu",
        "norm_type": "layernorm",
        "tie_word_embeddings": False,
        "attention_bias": True,
        "rope_scaling": YARN,
    },
    "mistral": {
        "sliding_window": 5,
        "sliding_window_pattern": 2,
        "rope_local_base_freq": 30,
        "anchor": "exogenous",
        "anchor_mix": ["k", "v"],
        "anchor_norm": [],
        "anchor_granularity": "scalar",
        "anchor_dynamic_size": 4,
        "num_key_value_heads": 2,
        "norm_weight": False,
        "hidden_act": "sigmoid",
    },
    "qwen2": {
        "attention_gate": True,
        "norm_position": "after",
        "hidden_act": "relu",
        "attention_bias": True,
        "query_pre_attn_scalar": 3,
        "tie_word_embeddings": False,
    },
    "qwen3": {"anchor": "internal", "attention_gate": True, "anchor_dynamic_size": 4},
    "olmo2": {"anchor": "exogenous", "attn_output_norm": True, "mlp_inner_norm": True},
    "gemma3": ACROSS_LAYERS
    | {
        "anchor": "exogenous",
        "attention_gate": True,
        "head_dim": 16,
        "tie_word_embeddings": False,
        "num_key_value_heads": 2,
        "sliding_window": 5,
        "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    },
    "gpt2": ACROSS_LAYERS
    | NO_DROPOUT
    | {
        "anchor": "exogenous",
        "attention_gate": True,
        "qk_norm": "head",
        "num_key_value_heads": 2,
        "head_dim": 12,
        "scale_attn_by_inverse_layer_idx": True,
    },
}


@pytest.mark.parametrize("arch", OPTIONS)
def test_an_export_with_options_computes_the_same_with_its_own_code(arch):
    message = shaken_model(f"model.arch={arch}", *SIZE, *model_keys(**OPTIONS[arch]))
    assert "trust_remote_code" in message
    assert config_of("run/model")["model_type"] == (arch if arch == "normformer" else "exoformer")
    model = load_with_its_code("run/model")
    assert_equal_step("run/model", model)
    assert_equal_greedy_text("run/model", model)
    assert_serves_evaluation_tools(model)


@pytest.mark.parametrize(
    "keys",
    [
        "model.arch=exoformer model.mup={base_width:8,input_alpha:3,output_alpha:2}",
        "model.arch=gpt2 model.mup={base_width:8,input_alpha:3} model.mlp_gated=true"
        " model.query_pre_attn_scalar=3 model.scale_attn_by_inverse_layer_idx=true",
        "model.embed_scale=3 model.scale_attn_weights=false model.norm_position=null",
    ],
)
def test_so_does_one_with_multipliers(keys):
    moved_model(*SIZE, *(key.replace(":", ": ") for key in keys.split()), "eval.rows=2")
    expected = their_loss(load_with_its_code("run/model"), 2, 32).item()
    assert scores("run/model", length=32)["loss"] == pytest.approx(expected, rel=1e-5)
    assert metrics("run", "valid_loss")[-1] == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match="trust_remote_code"):
        load("run/model", trust_remote_code=False)


@pytest.mark.parametrize("case", ["dynamic", "extras", "internal-scalar"])
def test_the_exported_code_gives_the_logits_and_greedy_ids_of_the_original(case):
    folder = REFERENCE / f"cases/exoformer-{case}"
    ingot("train", folder / "run.yaml", "out=run", "train.steps=1", "optim.lr=0")
    model, expected = load_with_its_code("run/model"), load_file(folder / "detail.safetensors")
    torch.testing.assert_close(model(IDS[None, :32]).logits[0], expected["logits"])
    greedy = model.generate(IDS[None, :8], max_new_tokens=20, do_sample=False, eos_token_id=None)
    assert greedy[0].tolist() == expected["greedy"].tolist()


def test_the_preset_has_the_published_size():
    size = model_keys(hidden_size=1536, num_hidden_layers=32, num_attention_heads=16)
    plan = ingot("plan", "model.arch=exoformer", *size, "model.vocab_size=57601", "--json")
    assert json.loads(plan.stdout)["parameters"] == 1_018_150_016


def test_a_fresh_preset_guesses_uniformly_and_muon_moves_only_its_head():
    ingot(*FRESH, "train.steps=1", "optim.lr=0", "out=start")
    ingot(*FRESH, "train.steps=1", "optim.name=muon", "optim.weight_decay=0")
    assert metrics("run", "loss") == [pytest.approx(math.log(257), rel=1e-6)]
    start, moved = tensors_of("start/model"), tensors_of("run/model")
    assert [name for name in start if not torch.equal(start[name], moved[name])] == [
        "lm_head.weight"
    ]
    for name, tensor in start.items():
        if any(part in name for part in ("o_proj", "down_proj", "lm_head", "fc2")):
            assert not tensor.any(), name
        elif tensor.dim() == 2:
            assert 0.015 < tensor.std() < 0.025
            assert tensor.abs().max() <= 3 * 0.02
        else:
            assert (tensor == 1).all(), name


def first_loss(*settings):
    command = ["train", f"model.from={TINY_LLAMA}", "out=run", "--restart", *ON_TOKENS]
    message = ingot(*command, "train.steps=1", "optim.lr=0", *settings).stderr
    return metrics("run", "loss")[-1], message


def test_options_that_start_as_nothing_leave_a_given_model_as_it_is():
    plain = their_loss(load(TINY_LLAMA), 4, 32).item()
    added = model_keys(anchor="exogenous", anchor_init=[0, 1], smear_gate_size=8, backout=True)
    loss, message = first_loss(*added, "train.window.start=32")
    assert loss == pytest.approx(plain, rel=1e-6)
    assert "smear" in message


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"attention_gate": False, "anchor_mix": ["v", "g"]}, "anchor_mix"),
        ({"anchor_mix": ["v"], "anchor_norm": ["q"]}, "anchor_norm"),
        ({"anchor": "internal", "qk_norm": "none"}, "anchor_norm"),
        ({"norm_weight": False, "norm_bias": True}, "norm_bias"),
        ({"smear_gate_size": 33}, "smear_gate_size"),
        ({"head_dim": 7}, "head_dim"),
        ({"arch": "gemma3", "norm_position": "both"}, "norm_position"),
    ],
)
def test_options_that_cannot_work_are_refused(keys, named):
    assert f"model.{named}" in refusal("plan", "model.arch=exoformer", *SIZE, *model_keys(**keys))


@pytest.mark.parametrize("site", NO_DROPOUT)
def test_each_dropout_acts_in_training_only(site):
    plain = their_loss(load(TINY_LLAMA), 4, 32).item()
    valid = [f"data.valid={REFERENCE}/tokens.npy", "eval.rows=4"]
    loss, _ = first_loss(f"model.{site}=0.5", *valid)
    assert loss != pytest.approx(plain, rel=1e-4)
    assert metrics("run", "valid_loss")[-1] == pytest.approx(plain, rel=1e-5)


def test_a_model_saved_after_yarn_keeps_the_frequencies_of_the_run():
    window = "train.window={start: 4, rate: 12, yarn: true, yarn_alpha: 0.1, yarn_beta: 0.45}"
    moved_model(*SIZE, window, "eval.rows=2")
    assert metrics("run", "window") == [4, 16, 28, 32]
    model = load("run/model")
    assert model.config.rope_parameters["rope_type"] == "longrope"
    expected = their_loss(model, 2, 32).item()
    assert metrics("run", "valid_loss")[-1] == pytest.approx(expected, rel=1e-5)
    assert scores("run/model", length=32)["loss"] == pytest.approx(expected, rel=1e-5)


def test_a_window_that_starts_below_yarns_thresholds_is_warned_of():
    assert "warning" in ingot("plan", "train.window.yarn=true", "train.window.start=8").stderr
    assert "train.window" in refusal("plan", "train.window.start=9", "train.window.end=8")


def test_a_run_resumes_to_the_bit_while_the_window_grows_and_momentum_cools():
    command = [*FRESH, "train.steps=8", "optim.name=muon", "optim.momentum_cooldown=6"]
    command += ["train.window={start: 4, rate: 2, yarn: true, yarn_alpha: 0.1, yarn_beta: 0.45}"]
    ingot(*command, "out=whole")
    ingot(*command, "train.stop_at=4", status=75)
    ingot("export", "run", "--out", "early")
    ingot(*command)
    assert weights("run") == weights("whole")
    assert config_of("run/model") == config_of("whole/model") != config_of("early")
    for name in ("modeling_exoformer.py", "modeling_parts.py"):
        assert Path("early", name).read_text() == (ROOT / "src/model/assets" / name).read_text()
