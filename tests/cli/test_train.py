"""What `ingot train` chooses, writes and shows."""

import json
import math
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import SMALL, TOKENS, ingot, metrics, on_terminal, weights


def test_a_file_and_a_folder_are_all_that_it_needs(book):
    done = ingot("train", f"data.train={book}", "out=run")
    assert done.stdout == ""
    assert "\x1b" not in done.stderr
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    for said in (
        f"train.steps={config['train']['steps']}",
        "model.hidden_size=",
        "tokens/s",
        "left",
    ):
        assert said in done.stderr
    assert config["optim"]["eps"] == 1e-8

    lines = metrics("run")
    assert [line["step"] for line in lines] == list(range(1, config["train"]["steps"] + 1))
    fields = (
        "tokens loss grad_norm lr tokens_per_second mfu data_wait_seconds peak_memory_bytes ranks"
    )
    assert all(line[field] >= 0 for line in lines for field in fields.split())
    assert lines[0]["loss"] == pytest.approx(math.log(257), rel=0.02)
    assert lines[-1]["valid_bits_per_byte"] < 0.5
    assert ingot(
        "generate", "run", "--prompt", "the king fe", "--temperature", 0
    ).stdout.startswith("ars ")


def test_the_resolved_config_repeats_the_run_from_anywhere(book, tmp_path):
    ingot(
        "train", "data.train=book.txt", "out=run", *SMALL, "optim.groups=[{role: vector, lr: 1e-2}]"
    )
    ingot("train", tmp_path / "run/config.yaml", f"out={tmp_path}/again", cwd="/")
    assert weights("again") == weights("run")
    ingot("train", "run/config.yaml", "out=other", "seed=1")
    assert weights("other") != weights("run")


def test_recomputation_changes_no_bit(book):
    for mode in ("none", "full"):
        ingot("train", f"data.train={book}", f"out={mode}", f"train.recompute={mode}", *SMALL)
    assert weights("none") == weights("full")


def test_validation_is_what_eval_reports(book):
    Path("valid.jsonl").write_text(
        '{"text": "a dog sees the cat."}\n{"text": ""}\n{"text": "the king"}\n'
    )
    ingot(
        "train",
        f"data.train={book}",
        "data.valid=valid.jsonl",
        "eval.every=5",
        "log.every=4",
        "out=run",
        *SMALL,
    )
    assert metrics("run", "step") == [4, 5, 8, 10, 12]
    assert [line["step"] for line in metrics("run") if "valid_loss" in line] == [5, 10, 12]
    score = json.loads(ingot("eval", "run", "--data", "valid.jsonl", "train.precision=fp32").stdout)
    assert (score["tokens"], score["documents"]) == (27, 2)
    assert metrics("run")[-1]["valid_loss"] == score["loss"]
    assert metrics("run")[-1]["valid_bits_per_byte"] == score["bits_per_byte"]


def test_token_files_need_no_tokenizer_and_validate_only_on_request():
    ingot("train", f"data.train={TOKENS}", "out=run", *SMALL)
    assert not Path("run/model/tokenizer.json").exists()
    assert json.loads(Path("run/model/config.json").read_text())["vocab_size"] == 257
    assert set(metrics("run", "valid_loss")) == {None}
    ingot("train", f"data.train={TOKENS}", "data.valid=0.1", "out=held", *SMALL)
    assert metrics("held")[-1]["valid_loss"] > 0
    assert metrics("held")[-1]["valid_bits_per_byte"] is None


@pytest.mark.parametrize("keys", ["optim.lr=1e30", "optim.lr=1e39 train.steps=1"])
def test_a_diverged_run_fails_and_saves_nothing_bad(book, keys):
    done = ingot(
        "train",
        f"data.train={book}",
        "out=run",
        "checkpoint.every=1",
        *SMALL,
        *keys.split(),
        status=1,
    )
    assert "diverged" in done.stderr
    assert not Path("run/model").exists()
    assert not list(Path("run").glob("checkpoints/*"))


def test_a_terminal_gets_a_bar(book):
    shown = on_terminal("train", f"data.train={book}", "out=run", *SMALL)
    assert b"\r\x1b[K[" in shown
    assert b"step 1/12  loss 5." in shown


def test_no_locale_changes_a_number(book, tmp_path):
    try:
        subprocess.run(
            ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True
        )
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("cannot build a German locale here")
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    assert subprocess.check_output(["locale", "decimal_point"], env=german) == b",\n"
    args = [f"data.train={book}", "optim.lr=0.0025", *SMALL]
    assert ingot("plan", *args, env=german).stdout == ingot("plan", *args).stdout
    ingot("train", *args, "out=german", env=german)
    ingot("train", *args, "out=plain")
    assert metrics("german", "loss") == metrics("plain", "loss")


def test_the_demo_trains_on_built_in_text_and_prints_a_sample():
    done = ingot("demo", "train.steps=30")
    assert len(done.stdout) > 100
    assert "runs/demo/model" in done.stderr
    assert metrics("runs/demo")[-1]["loss"] < metrics("runs/demo")[0]["loss"] - 1
    assert ingot("demo", "train.steps=30").stdout == done.stdout
