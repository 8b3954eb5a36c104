"""A depth-recurrent model from the layers of a pretrained one."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import REFERENCE, TOKENS, ingot, refusal
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

LLAMA = REFERENCE / "cases/retrofit-llama/model"
OLMO2 = REFERENCE / "cases/retrofit-olmo2/model"
SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}


def llama(layers=6, dtype=torch.float32, shard="1GB", **fields):
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 257}
    config = LlamaConfig(num_hidden_layers=layers, initializer_range=0.3, **shape, **fields)
    LlamaForCausalLM(config).to(dtype).save_pretrained("model", max_shard_size=shard)
    return "model"


def edited(tensors=None, **fields):
    Path("model").mkdir()
    config = json.loads((LLAMA / "config.json").read_text())
    Path("model/config.json").write_text(json.dumps(config | fields))
    save_file(load_file(LLAMA / "model.safetensors") | (tensors or {}), "model/model.safetensors")
    return "model"


def retrofit(model, *keys, out="out"):
    return json.loads(ingot("retrofit", model, "--out", out, *keys).stdout)


def refused(model, *keys):
    message = refusal("retrofit", model, "--out", "out", *keys)
    assert not list(Path().glob("out*"))
    return message


@pytest.mark.parametrize(
    ("layers", "ranges"),
    [
        (22, [(0, 4), (10, 18), (18, 22)]),
        (16, [(0, 4), (6, 12), (12, 16)]),
        (3, [(0, 1), (1, 2), (2, 3)]),
    ],
)
def test_the_defaults_give_the_published_shapes(layers, ranges):
    assert list(retrofit(llama(layers)).values()) == [list(range(*ends)) for ends in ranges]


@pytest.mark.parametrize("source", ["llama", "olmo2"])
def test_a_passthrough_equals_the_chosen_layers_at_any_depth(source):
    rope = {"rope_parameters": SCALING | {"rope_theta": 500.0}}
    folder = OLMO2 if source == "olmo2" else llama(rms_norm_eps=0.01, head_dim=12, **rope)
    retrofit(folder, "retrofit.core=[1,3]", "retrofit.coda=[4,1]", "retrofit.adapter=passthrough")
    cut = AutoModelForCausalLM.from_pretrained(folder)
    cut.model.layers = torch.nn.ModuleList(cut.model.layers[index] for index in (0, 1, 3, 4, 1))
    ids = torch.from_numpy(np.load(TOKENS)[:65].astype(np.int64))[None]
    with torch.no_grad():
        logits = cut(ids[:, :-1], use_cache=False).logits
        exported = AutoModelForCausalLM.from_pretrained("out", trust_remote_code=True)
        torch.testing.assert_close(exported(ids[:, :-1]).logits, logits, rtol=0, atol=1e-4)
    keys = ["eval.seq_len=64", "eval.rows=1", "train.precision=fp32", "recurrence.eval=[1,5]"]
    scores = json.loads(ingot("eval", "out", "--data", TOKENS, *keys).stdout)["by_recurrence"]
    loss = torch.nn.functional.cross_entropy(logits[0], ids[0, 1:]).item()
    assert [score["loss"] for score in scores.values()] == pytest.approx([loss] * 2, rel=1e-5)


def test_tensors_keep_their_bits_and_type_and_a_tied_head_is_copied():
    llama(dtype=torch.bfloat16, shard="8KB", tie_word_embeddings=True, eos_token_id=[5, 6])
    retrofit("model")
    old = {k: v for path in Path("model").glob("*.safetensors") for k, v in load_file(path).items()}
    new = load_file("out/model.safetensors")
    assert {tensor.dtype for tensor in new.values()} == {torch.bfloat16}
    for name in ("transformer.wte.weight", "lm_head.weight"):
        assert torch.equal(new[name], old["model.embed_tokens.weight"])
    parts = [old[f"model.layers.3.self_attn.{letter}_proj.weight"] for letter in "qkv"]
    assert torch.equal(new["transformer.core_block.0.attn.Wqkv.weight"], torch.cat(parts))
    config = json.loads(Path("out/config.json").read_text())
    assert "tie_word_embeddings" not in config
    assert (config["torch_dtype"], config["eos_token_id"]) == ("bfloat16", [5, 6])
    assert config["init_values"]["std"] == 0.008703882797784892


def test_a_random_adapter_is_uniform_and_follows_the_seed():
    adapters = []
    for out, seed in enumerate([0, 0, 1]):
        retrofit(LLAMA, f"seed={seed}", out=out)
        adapters.append(load_file(f"{out}/model.safetensors")["transformer.adapter.weight"])
    assert torch.equal(adapters[0], adapters[1])
    assert not torch.equal(adapters[0], adapters[2])
    ordered = adapters[0].flatten().sort().values * 32**0.5
    assert ordered.abs().max() <= 1
    assert (ordered - torch.linspace(-1, 1, 512)).abs().max() < 0.2


def test_the_tokenizer_comes_along_and_can_be_swapped(book):
    keys = ["model.hidden_size=32", "model.num_hidden_layers=3", "train.seq_len=16"]
    keys += [f"data.train={book}", "data.valid=null", "train.batch_size=2", "train.steps=1"]
    ingot("train", *keys, "out=run")
    retrofit("run")
    ingot("tokenizer-train", "--vocab", "270", "--out", "words", book)
    ingot("swap-tokenizer", "out", "--tokenizer", "words", "--init", "script", "--out", "swapped")
    config = json.loads(Path("swapped/config.json").read_text())
    assert config["vocab_size"] == config["padded_vocab_size"] == 270
    assert {path.name for path in Path("swapped").iterdir()} == {
        path.name for path in Path("out").iterdir()
    }
    ingot("train", *keys[2:], "model.from=swapped", "recurrence.mean=2", "out=again")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("retrofit.core=[1,6]", "no layer 6"),
        ("retrofit.core=[-1]", "at least 0"),
        ("retrofit.core=0", "no layer"),
        ("retrofit.core=6", "room for 5"),
        ("retrofit.coda=7", "room for 6"),
        ("retrofit.prelude=2 retrofit.core=4", "overlap in layer 1"),
    ],
)
def test_a_bad_choice_of_layers_is_refused(keys, words):
    assert words in refused(LLAMA, *keys.split())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "gpt2"}, "gpt2"),
        ({"hidden_act": "gelu"}, "gelu"),
        ({"model_type": "mistral", "sliding_window": 8}, "sliding_window"),
        ({"tensors": {"model.layers.2.self_attn.q_proj.bias": torch.ones(16)}}, "q_proj.bias"),
        ({"tie_word_embeddings": False}, "lm_head.weight"),
        ({"num_key_value_heads": 4}, "k_proj"),
    ],
)
def test_a_source_that_the_blocks_cannot_express_is_refused(change, words):
    assert words in refused(edited(**change))
