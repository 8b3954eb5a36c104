"""Models go to and come from transformers, and compute the same function there."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import SMALL, TINY_LLAMA, TOKENS, ingot, metrics, refusal, shared
from models import LENGTH, load, losses
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, processors
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaForCausalLM


def random_llama(**fields):
    """Large weights, so that every option shows in the loss."""
    torch.manual_seed(0)
    shape = {
        "hidden_size": 48,
        "intermediate_size": 40,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=257, max_position_embeddings=256, **shape, **fields)
    )
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return model.eval()


@pytest.mark.parametrize(
    "keys",
    [
        "model.tie_word_embeddings=true model.num_attention_heads=4 model.num_key_value_heads=2",
        "model.tie_word_embeddings=false model.head_dim=24"
        " model.rope_theta=77 model.rms_norm_eps=0.01",
        "model.attention_bias=true model.mlp_bias=true"
        " model.rope_scaling.type=linear model.rope_scaling.factor=3",
    ],
)
def test_a_trained_model_loads_there_with_the_same_loss(book, keys):
    ingot(
        "train",
        f"data.train={book}",
        "out=run",
        *SMALL,
        "model.initializer_range=0.3",
        *keys.split(),
    )
    ours, theirs = losses("run/model", load("run/model"))
    assert ours == pytest.approx(theirs, rel=1e-5)
    assert ("lm_head.weight" in load_file("run/model/model.safetensors")) == (
        "embeddings=false" in keys
    )
    text = "Jürgen <b>\n"
    assert AutoTokenizer.from_pretrained("run/model")(text).input_ids == list(text.encode())


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "default"},
        {"rope_type": "linear", "factor": 4.0},
        {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0},
        {"rope_type": "yarn", "factor": 4.0},
        {
            "rope_type": "yarn",
            "factor": 4.0,
            "mscale": 0.7,
            "mscale_all_dim": 1.0,
            "truncate": False,
        },
    ],
    ids=lambda rope: rope["rope_type"],
)
def test_rotary_settings_survive_import_in_both_layouts_and_export(rope):
    if rope["rope_type"] in ("llama3", "yarn"):
        rope = rope | {"original_max_position_embeddings": 64}
    model = random_llama(
        num_key_value_heads=1, head_dim=16, rope_parameters=rope | {"rope_theta": 500.0}
    )
    model.save_pretrained("source", max_shard_size="40kB")
    ours, theirs = losses("source", model)
    assert ours == pytest.approx(theirs, rel=1e-5)

    config = json.loads(Path("source/config.json").read_text())
    del config["rope_parameters"]
    Path("source/config.json").write_text(
        json.dumps(config | {"rope_theta": 500.0, "rope_scaling": rope})
    )
    ingot("train", "model.from=source", f"data.train={TOKENS}", "out=run", "optim.lr=0", *SMALL[2:])
    ids = torch.arange(LENGTH)[None]
    assert torch.equal(load("run/model")(ids).logits, model(ids).logits)
    assert json.loads(Path("run/model/config.json").read_text())["rope_theta"] == 500


def test_training_with_every_option_follows_pytorch():
    model = random_llama(
        attention_bias=True, mlp_bias=True, tie_word_embeddings=True, num_key_value_heads=2
    )
    model.save_pretrained("source")
    keys = "data.shuffle=false schedule.name=constant optim.lr=0.01 train.z_loss=0.01 train.steps=5"
    group = "optim.groups=[{match: mlp, lr: 0.002, betas: [0.5, 0.6], weight_decay: 0.5}]"
    ingot(
        "train",
        "model.from=source",
        f"data.train={TOKENS}",
        "out=run",
        *SMALL[2:],
        *keys.split(),
        group,
    )

    in_group = {"lr": 0.002, "betas": (0.5, 0.6), "weight_decay": 0.5}
    groups = [
        {"params": [p]} | (in_group if "mlp" in name else {"weight_decay": 0.1 * (p.dim() > 1)})
        for name, p in model.named_parameters()
    ]
    optimizer = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95))
    tokens = torch.from_numpy(np.load(TOKENS).astype(np.int64))
    for step, line in enumerate(metrics("run")):
        ids = tokens[step * 128 : step * 128 + 129]
        logits = model(ids[:-1].view(4, 32)).logits.flatten(0, 1)
        loss = torch.nn.functional.cross_entropy(logits, ids[1:])
        z_loss = 0.01 * logits.logsumexp(1).square().mean()
        optimizer.zero_grad()
        (loss + z_loss).backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        expected = [loss.item(), z_loss.item(), norm.item()]
        assert [line["loss"], line["z_loss"], line["grad_norm"]] == pytest.approx(
            expected, rel=2e-4
        )


def test_greedy_generation_equals_theirs():
    prompt = "Once upon a time"
    ids = torch.tensor([list(prompt.encode())])
    theirs = load(TINY_LLAMA).generate(ids, max_new_tokens=60, do_sample=False)[0, ids.shape[1] :]
    args = [
        "--prompt",
        prompt,
        "--max-tokens",
        60,
        "--temperature",
        0,
        "tokenizer=bytes",
        "train.precision=fp32",
    ]
    expected = bytes(token for token in theirs.tolist() if token < 256).decode(errors="replace")
    assert len(expected) > 20
    assert ingot("generate", TINY_LLAMA, *args).stdout == expected.replace("\r\n", "\n").replace(
        "\r", "\n"
    )


def test_a_tied_head_may_be_stored_or_not_but_an_untied_one_must():
    model = random_llama(tie_word_embeddings=True)
    model.save_pretrained("source")
    alone, _ = losses("source", model)
    tensors = load_file("source/model.safetensors")
    save_file(
        tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"].clone()},
        "source/model.safetensors",
    )
    assert losses("source", model)[0] == alone
    save_file(tensors, "source/model.safetensors")
    assert "lm_head.weight" in refusal(
        "plan", "model.from=source", "model.tie_word_embeddings=false"
    )


def test_bf16_weights_are_read_and_written(book):
    random_llama().bfloat16().save_pretrained("source")
    ours, theirs = losses("source", load("source"))
    assert ours == pytest.approx(theirs, rel=1e-5)
    ingot(
        "train",
        "model.from=source",
        f"data.train={book}",
        "out=run",
        *SMALL[2:],
        "train.precision=bf16-mixed",
    )
    assert AutoModelForCausalLM.from_pretrained("run/model").dtype == torch.bfloat16


def test_a_bpe_tokenizer_travels_with_the_model(book):
    tokenizer = shared("data/tokenizers/gpt2")
    ingot("train", f"data.train={book}", f"tokenizer={tokenizer}", "out=run", *SMALL)
    ours = json.loads(ingot("tokenize", "--tokenizer", "run/model", book).stdout)
    assert (
        ours
        == AutoTokenizer.from_pretrained("run/model")(book.read_text(encoding="utf-8")).input_ids
    )
    assert load("run/model").config.eos_token_id == 50256
    assert "learnt it as" in refusal("plan", "model.from=run/model", "tokenizer=bytes")


def test_a_new_tokenizer_brings_its_own_special_ids(book):
    random_llama(bos_token_id=1, eos_token_id=2, pad_token_id=2).save_pretrained("source")
    ingot("train", "model.config=source", f"data.train={book}", "out=run", *SMALL[2:])
    model = load("run/model")
    for config in (model.config, model.generation_config):
        assert (config.bos_token_id, config.eos_token_id, config.pad_token_id) == (256, 256, None)


@pytest.mark.parametrize("template", ["$A", "<|endoftext|> $A"])
def test_a_prompt_gets_a_bos_exactly_when_it_would_there(book, template):
    ingot(
        "train",
        f"model.from={TINY_LLAMA}",
        f"data.train={book}",
        "out=run",
        *SMALL[2:],
        "optim.lr=0",
    )
    definition = Tokenizer.from_file("run/model/tokenizer.json")
    steps = [
        processors.ByteLevel(),
        processors.TemplateProcessing(template, special_tokens=[("<|endoftext|>", 256)]),
    ]
    definition.post_processor = processors.Sequence(steps)
    definition.save("run/model/tokenizer.json")
    tokenizer = AutoTokenizer.from_pretrained("run/model")
    ids = tokenizer("a", return_tensors="pt").input_ids
    assert ids.shape[1] == len(template.split())
    theirs = load("run/model").generate(ids, max_new_tokens=12, do_sample=False)[0, ids.shape[1] :]
    ours = ingot(
        "generate",
        "run",
        "--prompt",
        "a",
        "--max-tokens",
        12,
        "--temperature",
        0,
        "train.precision=fp32",
    )
    assert (
        ours.stdout.splitlines() == tokenizer.decode(theirs, skip_special_tokens=True).splitlines()
    )


def test_token_files_train_a_model_whose_tokenizer_cannot_be_read():
    random_llama().save_pretrained("source")
    Path("source/tokenizer.model").write_bytes(b"SentencePiece")
    done = ingot("train", "model.from=source", f"data.train={TOKENS}", "out=run", *SMALL[2:])
    assert "saves its model without one" in done.stderr


def test_broken_weights_fail_eval():
    model = random_llama()
    model.model.norm.weight.data[0] = float("nan")
    model.save_pretrained("source")
    assert ingot("eval", "source", "--data", TOKENS, "eval.rows=1", status=1).stdout == ""
