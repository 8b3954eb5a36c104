"""Experts and latent attention on one rank: their keys, and their way to transformers and back."""

import json
import math
from pathlib import Path

import pytest
import torch
from harness import TINY_LLAMA, ingot, metrics, refusal, shared
from models import (
    IDS,
    ON_TOKENS,
    assert_equal_greedy_text,
    assert_equal_step,
    assert_round_trip,
    assert_serves_evaluation_tools,
    config_of,
    edit_config,
    load,
    load_with_its_code,
    model_keys,
    moved_model,
    random_model,
    shaken_model,
    tensors_of,
    their_loss,
)
from peft import PeftModel
from safetensors.torch import save_file
from swapping import swap, word_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16}
SCALED_YARN = YARN | {"mscale": 0.7, "mscale_all_dim": 1.3}
ROUTED = {"n_routed_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 8}
ROUTED |= {"first_k_dense_replace": 1, "attention_bias": True}
LATENT = {"kv_lora_rank": 12, "qk_nope_head_dim": 6, "qk_rope_head_dim": 8, "v_head_dim": 10}
FAMILIES = {
    "qwen3_moe": {
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 8,
        "mlp_only_layers": [1],
        "use_sliding_window": True,
        "sliding_window": 7,
        "router_aux_loss_coef": 0.0,
    },
    "glm4_moe": ROUTED
    | {
        "head_dim": 16,
        "use_qk_norm": True,
        "n_shared_experts": 2,
        "rope_parameters": YARN | {"rope_theta": 500.0, "partial_rotary_factor": 0.25},
    },
    "deepseek_v3": ROUTED
    | LATENT
    | {
        "num_key_value_heads": 4,
        "q_lora_rank": None,
        "n_group": 3,
        "topk_group": 2,
        "rope_interleave": False,
        "rope_parameters": SCALED_YARN | {"rope_theta": 500.0},
    },
}
SIZE = model_keys(hidden_size=32, num_hidden_layers=2, num_attention_heads=4)
HELD = "train.router_bias_rate=0"
BIAS = "model.layers.1.mlp.gate.e_score_correction_bias"


def saved(family, **fields):
    model = random_model(family, **FAMILIES[family] | fields)
    model.save_pretrained("source")
    return model


def planned(*settings):
    return json.loads(ingot("plan", *settings, "--json").stdout)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_has_their_gradients_and_greedy_text_and_exports_their_logits(family):
    model = saved(family)
    assert_round_trip(model, HELD)
    assert_equal_greedy_text("run/model", model)
    assert_equal_step("source", model, HELD)


def test_experts_that_transformers_saved_as_stacks_are_read():
    model = random_model("qwen3_moe", **FAMILIES["qwen3_moe"])
    model.save_pretrained("source", save_original_format=False)
    assert "model.layers.0.mlp.experts.gate_up_proj" in tensors_of("source")
    assert_round_trip(model)


def test_a_router_that_cannot_learn_is_pointed_out():
    alone = ingot("plan", "model.arch=glm4_moe", "model.num_experts_per_tok=1")
    assert "cannot train the routers" in alone.stderr
    assert "name mlp.gate" in refusal("plan", "model.arch=glm4_moe", "train.only=[correction_bias]")


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("qwen3_moe", {"num_local_experts": 4, "decoder_sparse_step": 2}),
        ("glm4_moe", {"attention_bias": True, "rope_parameters": {"partial_rotary_factor": 0.75}}),
        ("deepseek_v3", {"n_routed_experts": 4, "q_lora_rank": 8, "rope_scaling": SCALED_YARN}),
    ],
)
def test_a_fresh_model_under_mup_folds_into_its_familys_class(family, keys):
    mup = {"base_width": 8, "input_alpha": 2, "output_alpha": 3}
    keys = model_keys(arch=family, initializer_range=0.5, mup=mup, **keys)
    ingot("train", "out=run", *ON_TOKENS, *SIZE, *keys, "train.steps=1", "optim.lr=0", HELD)
    model = load("run/model")
    assert model.config.model_type == family
    assert metrics("run", "loss")[-1] == pytest.approx(their_loss(model, 4, 32).item(), rel=1e-5)


# What no class of transformers computes.
OPTIONS = {
    "llama": LATENT | {"num_experts": 4, "attn_output_norm": True, "norm_bias": True},
    "gpt2": {"num_experts": 4, "n_shared_experts": 1, "decoder_sparse_step": 2},
    "exoformer": {"num_experts": 3, "norm_topk_prob": False, "partial_rotary_factor": 0.5},
    "glm4_moe": {"n_shared_experts": 0, "attention_bias": True, "use_qk_norm": True},
    "deepseek_v3": {
        "scoring_func": "softmax",
        "n_group": 4,
        "topk_group": 2,
        "q_lora_rank": 8,
        "attention_bias": True,
        "rope_scaling": SCALED_YARN,
        "mup": {"base_width": 32, "output_alpha": 2},
    },
}


@pytest.mark.parametrize("arch", OPTIONS)
def test_experts_in_any_family_are_exported_with_code_that_computes_them(arch):
    shaken_model(*SIZE, *model_keys(arch=arch, **OPTIONS[arch]))
    assert config_of("run/model")["model_type"] == "exoformer"
    model = load_with_its_code("run/model")
    assert_equal_step("run/model", model, HELD, "model.router_aux_loss_coef=0")
    assert_serves_evaluation_tools(model)


@pytest.mark.parametrize(
    "keys",
    [LATENT, {"block": "sandwich", "partial_rotary_factor": 0.5, "router_bias": True}],
    ids=["latent", "sandwich"],
)
def test_so_are_those_of_a_recurrent_model(keys):
    layers = {"prelude_layers": 1, "core_layers": 1, "coda_layers": 0}
    keys = model_keys(arch="recurrent", hidden_size=32, num_experts=4, **layers, **keys)
    loop = ["recurrence.mean=2", "recurrence.sampler=fixed", "recurrence.state_std=0"]
    shaken_model(*keys, *loop)
    model = load_with_its_code("run/model")
    assert_equal_step("run/model", model, *loop, HELD, "model.router_aux_loss_coef=0")


def test_a_growing_window_keeps_the_scale_of_latent_scores():
    keys = model_keys(arch="deepseek_v3", rope_scaling=SCALED_YARN)
    window = "train.window={start: 16, rate: 16, yarn: true, yarn_beta: 2}"
    moved_model(*SIZE, *keys, window, "train.steps=2", "optim.lr=0", HELD)
    ids = IDS[128:257]
    logits = load("run/model")(ids[:-1].view(4, 32)).logits
    expected = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[1:]).item()
    assert metrics("run", "loss")[-1] == pytest.approx(expected, rel=1e-5)


def test_deepseeks_fresh_weights_shrink_with_depth_and_its_bias_stays_in_fp32():
    keys = model_keys(arch="deepseek_v3", hidden_size=128, num_hidden_layers=2)
    keys += ["train.steps=1", "optim.lr=0", "checkpoint.export_dtype=bf16"]
    ingot("train", "out=run", *ON_TOKENS, *keys)
    tensors = tensors_of("run/model")
    deviations = {
        "model.embed_tokens": 1,
        "lm_head": 0.9866 / math.sqrt(128),
        "model.layers.0.self_attn.o_proj": 0.02 / math.sqrt(2),
        "model.layers.0.mlp.up_proj": 0.02 / math.sqrt(2),
        "model.layers.1.self_attn.kv_b_proj": 0.02,
        "model.layers.1.mlp.gate": 0.01,
        "model.layers.1.mlp.experts.7.gate_proj": 0.02,
        "model.layers.1.mlp.experts.7.up_proj": 0.01,
        "model.layers.1.mlp.shared_experts.down_proj": 0.01,
    }
    measured = {name: tensors[f"{name}.weight"].float().std().item() for name in deviations}
    assert measured == pytest.approx(deviations, rel=0.07)
    assert tensors["lm_head.weight"].abs().max() < 3.02 / math.sqrt(128)
    assert tensors[BIAS].dtype == torch.float32
    assert tensors[BIAS].abs().max() > 0


# Fields of the published models that the classes of transformers do not have.
DEEPSEEK_EXTRAS = {
    "auto_map": {"AutoConfig": "configuration_deepseek.DeepseekV3Config"},
    "aux_loss_alpha": 0.001,
    "ep_size": 1,
    "moe_layer_freq": 1,
    "num_nextn_predict_layers": 1,
    "scoring_func": "sigmoid",
    "seq_aux": True,
    "topk_method": "noaux_tc",
}


def test_deepseeks_own_fields_change_nothing_and_its_prediction_block_is_dropped():
    model = saved("deepseek_v3", q_lora_rank=8, rope_interleave=True)
    edit_config("source", without=["head_dim", "rope_interleave"], **DEEPSEEK_EXTRAS)
    extra = {"model.layers.3.embed_tokens.weight": torch.ones(257, 48)}
    save_file(tensors_of("source") | extra, "source/model.safetensors")
    assert_round_trip(model, HELD)
    assert "auto_map" not in config_of("run/model")
    assert config_of("run/model")["num_nextn_predict_layers"] == 0
    target = word_tokenizer("words", ["a", "b", "c"])
    swapped = swap("source", target, "index", "tokenizer=bytes")
    assert swapped.keys() == tensors_of("run/model").keys()
    assert load("out").lm_head.out_features == 3
    assert "deepseek_v3" in refusal("retrofit", "source", "--out", "looped")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_field_that_is_absent_has_the_default_of_transformers(family):
    fields = {"model_type": family, "num_hidden_layers": 4}
    if family == "glm4_moe":
        fields["head_dim"] = 128
    Path("config.json").write_text(json.dumps(fields))
    plan = planned("model.config=config.json")
    config = AutoConfig.for_model(**fields)
    with torch.device("meta"):
        tensors = AutoModelForCausalLM.from_config(config).named_parameters()
    ours = [tensor for tensor in plan["tensors"] if "e_score" not in tensor["name"]]
    assert sum(tensor["parameters"] for tensor in ours) == sum(t.numel() for _, t in tensors)
    theirs = config.to_dict() | config.rope_parameters
    keys = theirs.keys() & plan["config"]["model"].keys()
    keys -= {"head_dim", "rope_parameters", "sliding_window"}
    assert {key: plan["config"]["model"][key] for key in keys} == {key: theirs[key] for key in keys}


def test_plan_counts_the_parameters_of_qwen3_30b():
    plan = planned(f"model.config={shared('data/configs/qwen3-30b-a3b.json')}")
    assert plan["parameters"] == 30_532_122_624


def test_fields_that_ingot_cannot_honour_are_refused_and_fp8_gives_only_its_shape():
    saved("deepseek_v3")
    edit_config("source", quantization_config={"quant_method": "fp8"})
    assert "quantized with fp8" in refusal("plan", "model.from=source")
    edit_config("source", scoring_func="softmax")
    assert "DeepseekV3ForCausalLM ignores" in ingot("plan", "model.config=source").stderr
    fields = config_of("source")
    for field, value in {"topk_method": "greedy", "partial_rotary_factor": 0.5}.items():
        Path("source/config.json").write_text(json.dumps(fields | {field: value}))
        assert field in refusal("plan", "model.config=source")


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ("num_experts=2 num_experts_per_tok=3", "num_experts_per_tok"),
        ("arch=glm4_moe n_group=3", "n_group"),
        ("arch=glm4_moe n_group=8 topk_group=4", "n_group"),
        ("arch=glm4_moe n_group=2 topk_group=3", "topk_group"),
        ("arch=glm4_moe n_group=4 num_experts_per_tok=3", "topk_group"),
        ("arch=glm4_moe head_dim=6", "partial_rotary_factor"),
        ("arch=deepseek_v3 qk_rope_head_dim=7", "qk_rope_head_dim"),
        ("arch=qwen3_moe kv_lora_rank=8", "qk_norm"),
        ("arch=gpt2 kv_lora_rank=8", "kv_lora_rank"),
        (f"from={TINY_LLAMA} num_experts=4", "num_experts"),
    ],
)
def test_keys_that_do_not_fit_are_refused_by_name(settings, key):
    assert f"model.{key}: " in refusal("plan", *(f"model.{each}" for each in settings.split()))


@pytest.mark.parametrize(
    ("arch", "idle"),
    [
        ("llama", "model.n_group=2 model.v_head_dim=8 train.router_aux_scope=row"),
        ("qwen3_moe", "train.router_bias_rate=0.1 model.mlp_bias=true"),
        ("deepseek_v3", "train.router_aux_scope=row model.head_dim=8"),
        ("deepseek_v3", ""),
    ],
)
def test_keys_without_effect_are_warned_of(arch, idle):
    message = ingot("plan", f"model.arch={arch}", *idle.split()).stderr
    assert message.count("has no effect") == len(idle.split())
    assert all(f"{key.split('=')[0]} has no effect" in message for key in idle.split())


@pytest.mark.parametrize(("family", "match"), [("deepseek_v3", []), ("qwen3_moe", ["_proj"])])
def test_peft_loads_adapters_which_reach_routed_experts_only_by_name(family, match):
    saved(family)
    lora = ["model.from=source", "lora.rank=2", f"lora.match={json.dumps(match)}"]
    ingot("train", "out=run", *ON_TOKENS, *lora, "train.steps=3", "optim.lr=0.02")
    before, after = tensors_of("source"), tensors_of("run/model")
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    matrices = {name for name in before if "_proj" in name and name.endswith(".weight")}
    assert moved == {name for name in matrices if match or ".experts." not in name}
    ids = IDS[None, :64]
    adapted = PeftModel.from_pretrained(load("source"), "run/adapter")
    merged = load("run/model")
    torch.testing.assert_close(adapted(ids).logits, merged(ids).logits, rtol=1e-4, atol=1e-4)
    if match:
        assert "lora.dropout: " in refusal("plan", *lora, "lora.dropout=0.1")
