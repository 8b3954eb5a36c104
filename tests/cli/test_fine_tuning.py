"""What is chosen for a model that has weights already, and LoRA beside peft."""

import json
import random
from pathlib import Path

import pytest
import torch
from harness import TINY_LLAMA, ingot, metrics, refusal, weights
from models import IDS, ON_TOKENS, load, losses, random_model, tensors_of, their_loss
from peft import PeftModel
from safetensors.torch import load_file

LORA = ["train", "model.from=source", "out=run", *ON_TOKENS, "train.steps=6", "optim.lr=0.02"]
LORA += ["lora.rank=3", "lora.alpha=5"]


def write_chats(count=120):
    choose = random.Random(0).randrange
    sums = [(choose(100), choose(100)) for _ in range(count)]
    chats = [
        [{"role": "user", "content": f"{a} + {b}?"}, {"role": "assistant", "content": f"{a + b}."}]
        for a, b in sums
    ]
    Path("chats.jsonl").write_text("".join(json.dumps({"messages": c}) + "\n" for c in chats))


def test_a_model_and_chats_are_enough_to_fine_tune():
    write_chats()
    random_model("llama", max_position_embeddings=8192).save_pretrained("source")
    given = ["model.from=source", "data.train=chats.jsonl", "tokenizer=bytes"]
    plan = json.loads(ingot("plan", *given, "--json").stdout)["config"]
    fresh = json.loads(ingot("plan", "model.config=source", *given[1:], "--json").stdout)["config"]
    assert plan["optim"]["lr"] < fresh["optim"]["lr"] / 3
    assert 90 < plan["train"]["seq_len"] <= 1024

    message = ingot("train", *given, "out=run", "log.peak_flops=1e9").stderr
    assert "truncated" not in message
    before, *steps = metrics("run")
    assert before["step"] == 0
    assert steps[-1]["valid_loss"] < before["valid_loss"]
    assert steps[0]["lr"] < max(line["lr"] for line in steps)
    assert 1 <= steps[-1]["epoch"] <= 3.1


def test_a_models_config_gives_its_shape_with_fresh_weights():
    source = random_model("qwen3", head_dim=16)
    source.save_pretrained("source")
    ingot("train", "model.config=source", "out=run", *ON_TOKENS, "train.steps=1", "optim.lr=0")
    fresh = load("run/model")
    assert (type(fresh), fresh.num_parameters()) == (type(source), source.num_parameters())
    assert fresh.lm_head.weight.std().item() == pytest.approx(0.02, rel=0.05)


def assert_adapter_gives(adapter, merged):
    ids = IDS[None, :64]
    adapted = PeftModel.from_pretrained(load("source"), adapter)
    stored = load_file(Path(adapter, "adapter_model.safetensors"))
    assert len(stored) == sum("lora_" in name for name, _ in adapted.named_parameters())
    logits = adapted(ids).logits
    torch.testing.assert_close(logits, load(merged)(ids).logits, rtol=1e-4, atol=1e-4)
    assert (logits - load("source")(ids).logits).abs().max() > 0.05


@pytest.mark.parametrize(
    ("family", "match", "moved"),
    [
        ("llama", None, {f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")}),
        ("qwen2", "layers.1.self_attn.[qv]_proj", {"q_proj", "v_proj"}),
        ("gemma3_text", "mlp.(up|down)", {"up_proj", "down_proj"}),
        ("gpt2", None, {"c_attn", "c_proj", "c_fc"}),
    ],
)
def test_peft_loads_the_adapter_which_equals_the_merged_model(family, match, moved):
    source = random_model(family)
    source.save_pretrained("source")
    ingot(*LORA, *([f"lora.match={json.dumps([match])}"] if match else []))
    assert metrics("run", "loss")[-6] == pytest.approx(their_loss(source, 4, 32).item(), rel=1e-5)
    assert_adapter_gives("run/adapter", "run/model")
    before, after = tensors_of("source"), tensors_of("run/model")
    changes = {name: after[name] - before[name] for name in before}
    changes = {name: change for name, change in changes.items() if change.any()}
    assert {name.split(".")[-2] for name in changes} == moved
    assert {torch.linalg.matrix_rank(c, atol=1e-5).item() for c in changes.values()} == {3}


@pytest.mark.parametrize(("family", "tied"), [("llama", False), ("qwen2", True)])
def test_tensors_that_train_beside_the_adapters_reach_peft_too(family, tied):
    random_model(family, tie_word_embeddings=tied, attention_bias=not tied).save_pretrained(
        "source"
    )
    ingot(*LORA, "train.only=[embed_tokens, norm, q_proj.bias]")
    adapted, ids = PeftModel.from_pretrained(load("source"), "run/adapter"), IDS[None, :64]
    merged = load("run/model")
    torch.testing.assert_close(adapted(ids).logits, merged(ids).logits, rtol=1e-4, atol=1e-4)
    assert not torch.equal(merged.model.norm.weight, load("source").model.norm.weight)


def test_lora_with_dropout_resumes_to_the_bit_and_any_checkpoint_exports():
    random_model("llama").save_pretrained("source")
    command = [*LORA, "lora.dropout=0.3"]
    ingot(*LORA, "out=plain")
    ingot(*command, "out=whole")
    assert weights("whole") != weights("plain")
    ingot(*command, "train.stop_at=3", status=75)
    ingot("export", "run", "--out", "adapter", "--adapter")
    ingot("export", "run", "--out", "merged")
    assert_adapter_gives("adapter", "merged")
    ours, theirs = losses("run/checkpoints/step-3", load("merged"))
    assert ours == pytest.approx(theirs, rel=1e-5)
    ingot(*command)
    assert weights("run") == weights("whole")
    ingot(*command, "out=spread", "--ranks", 2, "parallel.shard=2", "train.recompute=full")
    assert metrics("spread", "loss") == pytest.approx(metrics("whole", "loss"), rel=1e-4)
    assert_adapter_gives("spread/adapter", "whole/model")


def test_lora_holds_gradients_and_state_for_the_adapters_alone():
    given = ["plan", "--json", f"model.from={TINY_LLAMA}", "train.precision=fp32"]
    whole, lora = (json.loads(ingot(*given, *more).stdout) for more in ([], ["lora.rank=1"]))
    adapters = lora["parameters"] - whole["parameters"]
    assert 0 < adapters < whole["parameters"] / 10
    assert lora["memory"]["optimizer"] == 8 * adapters
    assert lora["memory"]["gradients"] < whole["memory"]["gradients"] / 5


def test_lora_refuses_a_pattern_that_matches_nothing_and_a_run_without_an_adapter():
    given = [f"model.from={TINY_LLAMA}", *ON_TOKENS, "train.steps=1"]
    assert "lora.match" in refusal("plan", *given, "lora.rank=2", "lora.match=[query]")
    ingot("train", *given, "out=run")
    assert "--adapter" in refusal("export", "run", "--out", "adapter", "--adapter")
