"""Bad input exits 2 with the place, the cause and the fix, before anything is written."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import TINY_LLAMA, ingot, on_terminal, refusal


@pytest.mark.parametrize(
    ("keys", "parts"),
    [
        ("data.train=bok.txt", ["bok.txt", "book.txt"]),
        ("absent.yaml", ["absent.yaml: no such file"]),
        ("model.from=absent", ["absent: no such model folder"]),
        ("tokenizer=absent", ["absent"]),
        ("optim.lerning=1", ["command line: optim.lerning: unknown key", "lr"]),
        ("train.step=1", ["did you mean train.steps?"]),
        ("train.steps=lots", ["train.steps", "lots", "whole number"]),
        ("train.precision=fp8", ["train.precision", "fp8", "bf16-mixed"]),
        ("optim.name=sgd", ["optim.name", "sgd", "adamw"]),
        ("device=cuda", ["device=cpu"]),
        (
            "model.hidden_size=100 model.num_attention_heads=3",
            ["model.num_attention_heads", "3 heads", "100"],
        ),
        (
            "model.num_attention_heads=8 model.num_key_value_heads=3",
            ["model.num_key_value_heads", "1, 2, 4, 8"],
        ),
        ("model.hidden_size=12 model.num_attention_heads=4", ["3 channels", "even"]),
        ("model.hidden_size=40 model.num_attention_heads=3 model.head_dim=8", ["3 heads", "40"]),
        ("model.from=book.txt", ["book.txt", "config.json"]),
        ("model.num_hidden_layers=0", ["model.num_hidden_layers", "at least 1"]),
        ("model.hidden_size=200000", ["memory", "smaller model"]),
        ("model.vocab_size=100", ["model.vocab_size", "100 rows", "256"]),
        ("model.max_position_embeddings=16 train.seq_len=32", ["train.seq_len", "context of 16"]),
        (
            f"model.from={TINY_LLAMA} model.hidden_size=64",
            ["model.embed_tokens.weight", "[257, 32]", "[257, 64]"],
        ),
        ("train.seq_len=1M", ["1000001"]),
        ("out=book.txt/run", ["out", "cannot write"]),
    ],
)
def test_train_refuses(book, keys, parts):
    message = refusal("train", f"data.train={book}", "out=run", *keys.split())
    for part in parts:
        assert part in message
    assert not Path("run").exists()


def test_an_error_in_a_run_file_has_its_line():
    Path("run.yaml").write_text("model:\n  num_attention_heads: 8\n  num_key_value_heads: 3\n")
    assert "run.yaml:3: model.num_key_value_heads" in refusal("plan", "run.yaml")


def test_too_little_data_says_how_much_is_needed():
    Path("line.txt").write_text("One line.\n")
    message = refusal("train", "data.train=line.txt", "out=run")
    assert "11" in message
    assert "129" in message


@pytest.mark.parametrize("command", ["train", "eval"])
def test_an_id_outside_the_vocabulary_has_its_file_and_offset(command):
    ids = np.zeros(5000, dtype=np.uint16)
    ids[4321] = 300
    np.save("ids.npy", ids)
    train = [f"model.from={TINY_LLAMA}", "data.train=ids.npy", "out=run"]
    message = refusal(
        command, *(train if command == "train" else [TINY_LLAMA, "--data", "ids.npy"])
    )
    for part in ("ids.npy", "4321", "300", "257"):
        assert part in message


def test_truncated_weights_are_refused_by_every_command(book):
    shutil.copytree(TINY_LLAMA, "model")
    path = Path("model/model.safetensors")
    path.write_bytes(path.read_bytes()[:-100])
    for args in (
        ["train", "model.from=model", f"data.train={book}", "out=run"],
        ["eval", "model", "--data", book, "tokenizer=bytes"],
        ["generate", "model", "--prompt", "a", "tokenizer=bytes"],
    ):
        assert "model/model.safetensors: the file is truncated" in refusal(*args)


@pytest.mark.parametrize(
    ("args", "part"),
    [
        ([], "no command"),
        (["trian"], "did you mean train?"),
        (["train"], "data.train"),
        (["train", "--fast"], "--fast"),
        (["eval"], "MODEL"),
        (["eval", TINY_LLAMA], "--data"),
        (["eval", TINY_LLAMA, "optim.lr=1"], "unknown key"),
        (["generate", TINY_LLAMA, "--prompt", "a"], "tokenizer=bytes"),
        (["generate", TINY_LLAMA, "--top-p", "2"], "--top-p"),
        (["tokenize", "absent.txt"], "--tokenizer"),
    ],
)
def test_a_wrong_command_line_is_refused(args, part):
    assert part in refusal(*args)


def test_control_characters_never_reach_a_terminal():
    Path("rows.jsonl").write_text('{"\\u001b[2J": 1}\n')
    shown = on_terminal("train", "data.train=rows.jsonl", "out=run")
    assert b"[2J" in shown
    assert b"\x1b[2J" not in shown

    args = [
        "generate",
        TINY_LLAMA,
        "--prompt",
        "a",
        "--temperature",
        9,
        "--max-tokens",
        2000,
        "tokenizer=bytes",
    ]
    assert any(character < " " and character not in "\n\t" for character in ingot(*args).stdout)
    shown = on_terminal(*args).decode()
    assert "\\x" in shown
    assert not any(character < " " and character not in "\r\n\t" for character in shown)
