"""`sweep` and `bench --sweep`. tests/unit/sweep has the grid's and the statistics' finer points."""

import csv
import json
import os
import signal
import statistics
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import BINARY, SMALL, TOKENS, ingot, metrics, refusal, weights
from jobs import wait_until
from test_monitoring import in_browser

KEYS = ["data.train=book.txt", *SMALL, "threads=1"]
T_FOR_TWO_SEEDS = 12.706205

pytestmark = pytest.mark.usefixtures("book")


def sweep(*args, status=0):
    return ingot("sweep", *args, "--out", "out", status=status)


def summary():
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(Path("out/summary.json").read_text("utf-8"), parse_constant=refuse)


def statuses():
    return [run["status"] for run in summary()["runs"]]


def test_a_sweep_compares_tuned_arms_and_grows_without_mixing_results(monkeypatch):
    Path("base.yaml").write_text("data: {train: book.txt}\neval: {every: 3}\nout: elsewhere\n")
    Path("<b>.yaml").write_text("optim: {name: muon}\n")
    arms = ["--common", "base.yaml", "<b>.yaml", "base.yaml", *KEYS[1:], "--baseline", "base.yaml"]
    sweep(*arms, "--vary", "optim.lr=0.01", "--jobs", 2)
    assert summary()["settings"][0]["verdict"] == "too few seeds"

    arms += ["--tune", "optim.lr=1e-2,1e30", "--vary", "seed=0,1", "--jobs", 2]
    done = sweep(*arms)
    assert "Training 6 of the 8 runs" in done.stderr
    assert statuses() == ["complete", "diverged"] * 4
    assert done.stderr.count("diverged, and is in no mean: step") == 4
    assert "the best optim.lr of base is 1e-2, the lowest of the grid" in done.stderr
    assert not Path("elsewhere").exists()

    muon, adamw = summary()["settings"]
    finals = [metrics(f"out/{run['folder']}")[-1] for run in summary()["runs"] if run["chosen"]]
    losses = [line["valid_loss"] for line in finals]
    gaps = [losses[0] - losses[1], losses[2] - losses[3]]
    reach = T_FOR_TWO_SEEDS * statistics.stdev(gaps) / 2**0.5
    assert muon["valid_loss_mean"] == pytest.approx(statistics.mean(losses[::2]))
    assert muon["valid_loss_std"] == pytest.approx(statistics.stdev(losses[::2]))
    assert muon["difference"] == pytest.approx(statistics.mean(gaps))
    assert muon["ci_high"] - muon["ci_low"] == pytest.approx(2 * reach)
    assert (adamw["baseline"], adamw["tuned"]) == (True, {"optim.lr": 0.01})
    assert adamw["tokens_to_baseline"] == finals[1]["tokens"]
    assert muon["reached_baseline"] == (muon["difference"] < 0)
    figures = f"{muon['mean']:.4f} ± {muon['std']:.4f}"
    assert figures in done.stdout
    with Path("out/summary.csv").open(encoding="utf-8") as file:
        assert [float(row["mean"]) for row in csv.DictReader(file)] == [muon["mean"], adamw["mean"]]

    before = Path("out/summary.json").read_bytes()
    Path("<b>.yaml").write_text("optim: {name: muon}\ntrain: {clip: 0.5}\n")
    assert "train.clip was 1.0 and is now 0.5" in refusal("sweep", *arms, "--out", "out")
    assert Path("out/summary.json").read_bytes() == before
    Path("<b>.yaml").write_text("optim: {name: muon}\nlog: {csv: true}\n")
    again = sweep(*arms)
    assert (again.stdout, "Training" in again.stderr) == (done.stdout, False)
    assert "2 of the finished runs had other values" in again.stderr
    ingot("report", *Path("out").glob("*"), "--out", "all.html")

    monkeypatch.chdir("out")
    shown = in_browser("")
    assert f"&lt;b&gt;</span></th><td>0.01</td><td>2</td><td>{figures}</td>" in shown
    assert "the lowest of the grid" in shown


def test_changed_data_is_refused_or_replaced_and_the_sweep_is_no_part_of_the_data():
    grid = [*KEYS, "data.train=.", "--vary", "optim.betas=[0.9,0.95]"]
    sweep(*grid)
    first = summary()["baseline_loss"]
    assert summary()["settings"][0]["values"] == {"optim.betas": [0.9, 0.95]}
    assert "Training" not in sweep(*grid).stderr
    next(Path("out").glob("*/metrics.jsonl")).unlink()
    assert "metrics.jsonl does not end" in sweep(*grid, status=1).stderr
    Path("book.txt").write_text(Path("book.txt").read_text("utf-8").upper(), "utf-8")
    assert "the training tokens differ" in refusal("sweep", *grid, "--out", "out")
    sweep(*grid, "--replace-changed")
    assert summary()["baseline_loss"] != first


def test_every_run_is_checked_before_any_starts():
    message = refusal("sweep", *KEYS, "--vary", "model.num_attention_heads=2,5", "--out", "out")
    assert "model.num_attention_heads=5" in message
    assert not Path("out").exists()
    assert "not valid YAML" in refusal("sweep", *KEYS, "optim.betas=[0,0],[0,0.9]", "--out", "out")
    assert "is not an ingot sweep" in refusal("sweep", *KEYS, "--out", ".")


def test_other_tokenizers_compare_in_bits_per_byte_and_token_files_by_their_training_loss():
    ingot("tokenizer-train", "--vocab", 280, "--out", "made/bpe", "book.txt")
    sweep(*KEYS, "--vary", "tokenizer=bytes,made/bpe", "--jobs", 2)
    first, second = (run["valid_bits_per_byte"] for run in summary()["runs"])
    assert summary()["settings"][1]["difference"] == pytest.approx(second - first)

    done = sweep(*KEYS, f"data.train={TOKENS}", "train.steps=20", "--ranks", 2)
    assert "there is no validation data" in done.stderr
    assert metrics("out/run", "ranks")[-1] == 2
    last_tenth = statistics.mean(metrics("out/run", "loss")[-2:])
    assert summary()["baseline_loss"] == pytest.approx(last_tenth)
    keys = [*KEYS, f"data.train={TOKENS}", "train.steps=20", "log.every=7"]
    assert "log.every was 1 and is now 7" in refusal("sweep", *keys, "--out", "out")


def test_a_failed_run_is_passed_over_and_tried_again_only_once_unless_asked():
    grid = [*KEYS, "--vary", "seed=0,1", "train.stop_at=4"]
    sweep(*grid, status=75)
    assert [run["step"] for run in summary()["runs"]] == [4, 4]
    grid.pop()
    obstacle = Path("out/seed=0.log")
    obstacle.unlink()
    obstacle.mkdir()
    assert "seed=0 failed, and is in no mean" in sweep(*grid, status=1).stderr
    assert statuses() == ["failed", "complete"]
    assert "Training 1 of" in sweep(*grid, status=1).stderr
    obstacle.rmdir()
    assert "Training" not in sweep(*grid, status=1).stderr
    sweep(*grid, "--retry")
    assert statuses() == ["complete"] * 2


def trainers():
    """The processes that train in this test's folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_here = (process / "cwd").readlink() == Path.cwd()
            if is_here and b"\0train\0" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


@contextmanager
def sweeping(*args):
    """The process, once the first run has made a few more steps."""
    log = Path("out/seed=0/metrics.jsonl")

    def steps():
        return log.read_text().count("\n") if log.exists() else 0

    goal = steps() + 3
    command = [BINARY, "sweep", *args, "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: steps() >= goal, process)
            yield process
        finally:
            process.kill()


@pytest.mark.skipif(not Path("/proc/self/exe").exists(), reason="finding the runs needs /proc")
def test_a_sweep_that_is_stopped_or_killed_leaves_no_process_and_goes_on_to_the_same_bits():
    Path("run.yaml").write_text("train: {clip: 1}\n")
    keys = ["run.yaml", *KEYS, "train.steps=400"]
    grid = [*keys, "--vary", "seed=0,1,2"]
    with sweeping(*grid, "--jobs", "2") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 75
    assert not trainers()
    assert statuses() == ["unfinished"] * 3
    assert not Path("out/seed=2").exists()

    with sweeping(*grid) as process:
        (trainer,) = trainers()
        os.kill(trainer, signal.SIGSTOP)
        assert "another sweep is running" in refusal("sweep", *grid, "--out", "out")
    end = time.monotonic() + 10
    while trainers():
        assert time.monotonic() < end, "a run has outlived its sweep"

    with sweeping(*grid) as process:
        Path("run.yaml").write_text("train: {clip: 2}\n")
        assert b"has changed since the sweep began" in process.communicate(timeout=120)[1]
        assert process.returncode == 2
    assert statuses() == ["complete", "unfinished", "unfinished"]

    Path("run.yaml").write_text("train: {clip: 1}\n")
    assert "different --jobs" in sweep(*keys, "--vary", "seed=0,1").stderr
    ingot("train", *keys, "out=alone")
    assert weights("out/seed=0") == weights("alone")


def test_bench_ranks_mixes_by_hours_and_goes_on_past_those_that_cannot_run():
    options = [*SMALL, "threads=1", "train.steps=3600", "--steps", 2]
    axis = "model.hidden_size=262144,256,33,32"
    done = ingot("bench", *options, "model.num_attention_heads=2", "--sweep", axis, "--json")
    mixes = json.loads(done.stdout)["mixes"]
    assert [mix["status"] for mix in mixes] == ["ok", "ok", "out of memory", "invalid"]
    assert mixes[0]["hours"] == pytest.approx(mixes[0]["step_seconds"])
    assert mixes[0]["hours"] <= mixes[1]["hours"]
    assert mixes[0]["steps"] == 2
    done = ingot("bench", *options, "--sweep", "model.hidden_size=262144", status=1)
    assert done.stdout.splitlines()[1].split()[:4] == ["262144", "out", "of", "memory:"]
    assert "did you mean train.micro_batch" in refusal("bench", "--sweep", "train.microbatch=1,2")
