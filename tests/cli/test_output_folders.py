"""A command that writes a folder leaves alone what the user has in it."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, SMALL, ingot
from swapping import CASES

FOCUS = CASES / "swap-focus-fuzzy"


@pytest.mark.parametrize("name", ["export", "retrofit", "swap-tokenizer", "prepare"])
def test_the_working_folder_can_be_the_output(name, book, monkeypatch):
    if name != "prepare":
        keys = [*SMALL, "model.num_hidden_layers=3", "train.steps=1", "data.valid=null"]
        ingot("train", f"data.train={book}", "out=run", *keys)
    arguments = {
        "swap-tokenizer": ["../run", "--tokenizer", "bytes", "--init", "mean"],
        "prepare": [book, "--tokenizer", "bytes"],
    }.get(name, ["../run"])
    Path("here").mkdir()
    monkeypatch.chdir("here")
    # Only shards may be replaced.
    for _ in range(2 if name == "prepare" else 1):
        ingot(name, *arguments, "--out", ".")
        assert Path("tokenizer.json").exists()
    assert not list(Path("..").glob("*.partial"))


@pytest.mark.parametrize(("name", "result"), [("notes.txt", "out"), ("config.json", "out.new")])
def test_a_file_that_appears_meanwhile_stays(name, result):
    os.mkfifo("pipe.vec")
    command = [BINARY, "swap-tokenizer", FOCUS / "model", "--tokenizer", FOCUS / "target"]
    command += ["--init", "focus", "focus.vectors=pipe.vec", "--out", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        with Path("pipe.vec").open("wb") as pipe:
            Path("out").mkdir()
            Path("out", name).write_text("mine")
            pipe.write((FOCUS / "tokens.vec").read_bytes())
        said = process.communicate(timeout=60)[1]
    assert (process.returncode == 0) == (result == "out"), said
    assert result in said
    assert Path("out", name).read_text() == "mine"
    assert Path(result, "model.safetensors").exists()
