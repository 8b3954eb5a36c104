"""Every family comes from transformers, trains, and goes back with the same function."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from harness import ingot, metrics, refusal, shared
from models import (
    ON_TOKENS,
    assert_equal_greedy_text,
    assert_equal_logits,
    assert_equal_step,
    assert_round_trip,
    config_of,
    edit_config,
    load,
    random_model,
    tensors_of,
    their_loss,
)
from safetensors import safe_open
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

SLIDING, FULL = "sliding_attention", "full_attention"
WINDOWS = {"use_sliding_window": True, "sliding_window": 7}
GEMMA_ROPE = {
    FULL: {"rope_type": "linear", "factor": 8.0, "rope_theta": 900.0},
    SLIDING: {"rope_type": "default", "rope_theta": 50.0},
}
FAMILIES = {
    "gpt2": {"layer_norm_epsilon": 0.01},
    "mistral": {"sliding_window": 7, "num_key_value_heads": 1, "rms_norm_eps": 0.01},
    "qwen2": WINDOWS | {"max_window_layers": 1, "tie_word_embeddings": True},
    "qwen3": WINDOWS
    | {"layer_types": [SLIDING, FULL, SLIDING], "head_dim": 16, "attention_bias": True},
    "olmo2": {"rope_parameters": {"rope_type": "default", "rope_theta": 77.0}},
    "gemma3_text": {
        "head_dim": 16,
        "sliding_window": 7,
        "layer_types": [SLIDING, FULL, SLIDING],
        "rope_parameters": GEMMA_ROPE,
        "query_pre_attn_scalar": 30,
        "final_logit_softcapping": 5.0,
    },
}


def saved(family, **fields):
    model = random_model(family, **FAMILIES.get(family, {}) | fields)
    model.save_pretrained("source")
    return model


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_has_their_gradients_and_greedy_text_and_exports_their_logits(family):
    model = saved(family)
    assert_round_trip(model)
    assert_equal_greedy_text("run/model", model)
    assert_equal_step("source", model)
    # A tied matrix has moved by the sum of both gradients, and is still one.
    tied = model.config.tie_word_embeddings
    assert config_of("step/model")["tie_word_embeddings"] == tied
    assert ("lm_head.weight" in tensors_of("step/model")) != tied


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fresh_model_of_a_family_loads_there_with_the_same_loss(family):
    shape = [f"model.arch={family.removesuffix('_text')}", "model.hidden_size=32"]
    shape += ["model.num_hidden_layers=2", "model.initializer_range=0.3"]
    shape += ["model.attention_dropout=0", "model.embedding_dropout=0", "model.residual_dropout=0"]
    ingot("train", "out=run", *ON_TOKENS, *shape, "train.steps=1", "optim.lr=0")
    model = load("run/model")
    assert model.config.model_type == family
    expected = their_loss(model, 4, 32).item()
    assert metrics("run", "loss")[-1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("family", "rope", "context"),
    [
        ("mistral", {"rope_type": "dynamic", "factor": 4.0}, 256),
        ("llama", {"rope_type": "dynamic", "factor": 4.0}, 64),
        (
            "qwen2",
            {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64},
            256,
        ),
        ("olmo2", {"rope_type": "longrope", "original_max_position_embeddings": 64}, 256),
        ("llama", {"rope_type": "longrope", "original_max_position_embeddings": 220}, 880),
    ],
    ids=["dynamic within", "dynamic beyond", "yarn", "longrope beyond", "longrope within"],
)
def test_rotary_scalings_within_and_beyond_the_first_context(family, rope, context):
    if rope["rope_type"] == "longrope":
        rope |= {"short_factor": [1, 1, 1.5, 2, 2, 3], "long_factor": [1, 2, 3, 4, 5, 6.5]}
    rope |= {"rope_theta": 500.0}
    assert_round_trip(saved(family, rope_parameters=rope, max_position_embeddings=context))


def test_gemmas_older_fields_mean_the_same():
    model = saved("gemma3_text")
    edit_config(
        "source",
        without=["rope_parameters", "layer_types", "_sliding_window_pattern"],
        sliding_window_pattern=2,
        rope_theta=900.0,
        rope_scaling={"rope_type": "linear", "factor": 8.0},
        rope_local_base_freq=50.0,
    )
    assert_round_trip(model)


@pytest.mark.parametrize("windows", [True, False])
def test_qwens_window_needs_its_switch_and_starts_at_max_window_layers(windows):
    model = saved("qwen2", use_sliding_window=windows)
    edit_config("source", without=["layer_types"], sliding_window=7)
    assert_round_trip(model)


def test_gpt2_as_first_published_has_no_prefix_and_stores_its_masks():
    model = saved("gpt2")
    tensors = {n.removeprefix("transformer."): t for n, t in tensors_of("source").items()}
    for layer in range(3):
        tensors[f"h.{layer}.attn.bias"] = torch.ones(1, 1, 256, 256).tril()
        tensors[f"h.{layer}.attn.masked_bias"] = torch.tensor(-1e4)
    save_file(tensors, "source/model.safetensors")
    assert_round_trip(model)


@pytest.mark.parametrize(
    ("family", "name", "dtype"),
    [
        ("qwen2", "fp32", torch.float32),
        ("gemma3_text", "bf16", torch.bfloat16),
        ("gpt2", "fp16", torch.float16),
    ],
)
def test_shards_of_each_type_are_read_and_written(family, name, dtype):
    source = random_model(family, **FAMILIES[family]).to(dtype)
    source.save_pretrained("source", max_shard_size="20kB")
    # Some indexes list a tied head that no file holds.
    index = Path("source/model.safetensors.index.json")
    listing = json.loads(index.read_text())
    model = load("source")
    listing["weight_map"]["lm_head.weight"] = min(listing["weight_map"].values())
    index.write_text(json.dumps(listing))
    assert_round_trip(model, f"checkpoint.export_dtype={name}", "checkpoint.export_shard_size=30kB")

    listing = json.loads(Path("run/model", index.name).read_text())
    files = list(Path("run/model").glob("*.safetensors"))
    assert len(files) > 2
    held = {tensor: file.name for file in files for tensor in safe_open(file, "pt").keys()}  # noqa: SIM118
    assert listing["weight_map"] == held
    tensors = tensors_of("run/model")
    assert listing["metadata"]["total_size"] == sum(tensor.nbytes for tensor in tensors.values())
    assert {tensor.dtype for tensor in tensors.values()} == {dtype}
    assert AutoModelForCausalLM.from_pretrained("run/model").dtype == dtype


@pytest.mark.parametrize(
    ("family", "field", "value"),
    [
        ("gpt2", "add_cross_attention", True),
        ("gpt2", "activation_function", "mish"),
        ("gemma3_text", "use_bidirectional_attention", True),
        ("llama", "rope_scaling", {"rope_type": "proportional", "factor": 2.0}),
        ("llama", "quantization_config", {"quant_method": "gptq", "bits": 4}),
        ("qwen3", "layer_types", [FULL, "linear_attention", FULL]),
        ("llama", "model_type", "phi3"),
    ],
)
def test_a_field_that_ingot_cannot_honour_is_refused_by_name(family, field, value):
    saved(family)
    edit_config("source", without=["rope_parameters"] * (family == "llama"), **{field: value})
    assert field in refusal("plan", "model.from=source")


@pytest.mark.parametrize(
    ("family", "field", "value"),
    [
        ("gpt2", "scale_attn_by_inverse_layer_idx", True),
        ("gpt2", "scale_attn_weights", False),
        ("gpt2", "activation_function", "relu"),
        ("gpt2", "tie_word_embeddings", False),
        ("gemma3_text", "hidden_activation", "gelu"),
        ("gemma3_text", "attention_bias", True),
        ("olmo2", "attention_bias", True),
        ("mistral", "hidden_act", "relu2"),
    ],
)
def test_no_field_that_changes_the_function_is_ignored(family, field, value):
    model = saved(family, **{field: value})
    try:
        assert_round_trip(model)
    except AssertionError:
        assert field in refusal("plan", "model.from=source")


@pytest.mark.parametrize(
    ("field", "value", "tensor"),
    [("num_key_value_heads", 4, "k_proj.weight"), ("head_dim", 12, "self_attn.")],
)
def test_a_tensor_that_does_not_fit_the_config_is_named(field, value, tensor):
    saved("qwen3")
    edit_config("source", **{field: value})
    assert tensor in refusal("plan", "model.from=source")


@pytest.mark.parametrize(
    "name",
    [
        "gemma-3-1b-it",
        "gpt2",
        "llama-3.2-1b-instruct",
        "mistral-7b-v0.1",
        "olmo-2-7b-instruct",
        "qwen2.5-0.5b",
        "qwen3-0.6b",
        "smollm2-135m",
        "tinyllama-1.1b-chat",
    ],
)
def test_plan_counts_the_tensors_of_a_published_model(name):
    Path("source").mkdir()
    shutil.copyfile(shared(f"data/configs/{name}.json"), "source/config.json")
    plan = json.loads(ingot("plan", "model.config=source", "--json").stdout)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained("source"))
    assert plan["parameters"] == model.num_parameters()
    sizes = {tensor["name"]: tensor["parameters"] for tensor in plan["tensors"]}
    assert sizes == {name: tensor.numel() for name, tensor in model.named_parameters()}


@pytest.mark.parametrize("name", ["llama-3.2-1b-instruct", "smollm2-135m", "gemma-3-1b-it"])
def test_the_rotary_settings_of_a_published_config_reach_old_and_new_readers(name):
    published = json.loads(shared(f"data/configs/{name}.json").read_text())
    small = {"hidden_size": 32, "intermediate_size": 8, "num_hidden_layers": 6, "vocab_size": 257}
    small |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 64}
    small |= {"bos_token_id": 256, "eos_token_id": 256, "pad_token_id": None}
    config = AutoConfig.for_model(**published | small | {"initializer_range": 0.3})
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained("source")
    Path("source/config.json").write_text(json.dumps(published | small))
    model = load("source")
    assert_round_trip(model)
    edit_config("run/model", without=["rope_parameters"])
    assert_equal_logits(load("run/model"), model)


def test_the_tokenizer_and_its_template_travel_with_the_weights():
    source = AutoTokenizer.from_pretrained(shared("data/tokenizers/tinyllama"))
    source.save_pretrained("source")
    saved("qwen3", vocab_size=len(source), bos_token_id=1, eos_token_id=2)
    on_tokens = [key for key in ON_TOKENS if not key.startswith("tokenizer")]
    ingot("train", "model.from=source", "out=run", *on_tokens, "train.steps=1")
    chat = [{"role": "user", "content": "Grüß dich"}, {"role": "assistant", "content": "Hallo"}]
    exported = AutoTokenizer.from_pretrained("run/model")
    assert exported.apply_chat_template(chat) == source.apply_chat_template(chat)
