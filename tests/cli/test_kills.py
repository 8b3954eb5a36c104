"""No signal, full disk or closed stream loses a run."""

import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BINARY, SMALL, ingot, metrics, refusal, weights
from jobs import LOG, checkpoints, is_saving, last_step, wait_until


@pytest.fixture
def command(book):
    # 17 steps an epoch.
    book.write_text(book.read_text(encoding="utf-8")[:2200], encoding="utf-8")
    return ["train", f"data.train={book}", "out=run", *SMALL]


def test_fifty_kills_change_no_bit(command):
    command += ["train.steps=1000", "checkpoint.every=3", "eval.every=50", "checkpoint.best=true"]
    command += ["log.tensor_stats=100", "log.csv=true", "threads=1"]
    draw = random.Random(0)
    during_saves = 0
    for kill in range(50):
        with subprocess.Popen([BINARY, *command], stderr=subprocess.DEVNULL) as process:
            moment = kill % 5
            if moment == 0:  # anywhere in the start-up
                end, start = time.monotonic() + draw.uniform(0, 1), last_step()
                wait_until(lambda e=end, s=start: time.monotonic() > e or last_step() > s, process)
            else:
                step = last_step() + draw.randint(1, 6)
                if moment == 1:  # at the next end of an epoch
                    step += -step % 17
                wait_until(lambda step=step: last_step() >= step, process)
                if moment in (2, 3):
                    wait_until(is_saving, process)
                if moment != 3:
                    time.sleep(draw.uniform(0, 0.002))
            process.kill()
            assert process.wait() == -signal.SIGKILL
        during_saves += is_saving()
    assert during_saves >= 5

    ingot(*command)
    ingot(*command, "out=unbroken", "checkpoint.every=0")
    assert weights("run") == weights("unbroken")
    for key in ("step", "tokens", "loss", "grad_norm", "lr", "valid_loss"):
        assert metrics("run", key) == metrics("unbroken", key)
    for name in ("best/model.safetensors", "best/best.json", "tensor_stats.jsonl"):
        assert Path("run", name).read_bytes() == Path("unbroken", name).read_bytes()
    assert len(Path("run/metrics.csv").read_text().splitlines()) == 1001
    assert not list(Path("run").rglob("*.partial"))


def test_a_second_ctrl_c_leaves_at_once(command):
    command += ["train.steps=1B", "train.batch_size=100k", "train.micro_batch=4"]
    with subprocess.Popen([BINARY, *command], stderr=subprocess.DEVNULL) as process:
        wait_until(LOG.exists, process)
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.05)
    assert (process.returncode, checkpoints()) == (-signal.SIGINT, [])


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("background", ["true", "false"])
def test_a_save_that_fails_leaves_the_older_checkpoints_whole(command, background):
    command += ["checkpoint.every=2", "checkpoint.keep=1", f"checkpoint.async={background}"]
    ingot(*command, "train.stop_at=4", status=75)
    message = ingot(*command, status=1, preexec_fn=limit_files(100_000)).stderr
    assert "step 6 could not be saved" in message
    assert "The last good checkpoint is run/checkpoints/step-4" in message
    assert checkpoints() == ["step-4"]
    ingot(*command)
    ingot(*command, "out=unbroken")
    assert (weights("run"), metrics("run", "loss")) == (
        weights("unbroken"),
        metrics("unbroken", "loss"),
    )


def test_a_log_that_cannot_be_written_does_not_stop_training(command):
    ingot(*command, "train.stop_at=1", status=75)
    LOG.unlink()
    LOG.symlink_to("/dev/full")
    message = ingot(*command, "log.report=false").stderr
    assert message.count("training goes on") == 1
    ingot(*command, "out=unbroken")
    assert weights("run") == weights("unbroken")


@pytest.mark.parametrize("how", ["closed", "a pipe with no reader"])
def test_a_lost_stderr_neither_stops_the_run_nor_writes_into_its_files(command, how):
    def lose():
        if how == "closed":
            os.close(2)
        else:
            reader, writer = os.pipe()
            os.dup2(writer, 2)
            os.close(reader)

    ingot(*command, preexec_fn=lose)
    assert metrics("run", "step") == list(range(1, 13))
    assert Path("run/.ingot-run").read_text() == ""


def test_a_time_limit_saves_and_exits_75(command):
    ingot(
        *command,
        "train.steps=1B",
        "checkpoint.time_limit=1.05m",
        "checkpoint.time_margin=60",
        status=75,
    )
    assert checkpoints() == [f"step-{last_step()}"]
    assert "s, m, h or d" in refusal(*command, "checkpoint.time_limit=soon")


@pytest.mark.parametrize(
    ("variables", "program", "answer", "stops"),
    [
        ({"SLURM_JOB_ID": "7"}, "squeue", "4:59", True),
        ({"SLURM_JOB_ID": "7"}, "squeue", "1-00:00:30", False),
        ({"SLURM_JOB_ID": "7"}, "squeue", "UNLIMITED", False),
        ({"SLURM_JOB_ID": "7; exit"}, "squeue", "slurm_load_jobs error", False),
        ({"SLURM_JOB_ID": "7", "SLURM_JOB_END_TIME": "1000"}, "squeue", "UNLIMITED", True),
        ({"FLUX_JOB_ID": "f1"}, "flux", "120", True),
        ({"FLUX_JOB_ID": "f1"}, "flux", "4294967295", False),
    ],
)
def test_the_limit_is_read_from_the_scheduler(
    command, monkeypatch, variables, program, answer, stops
):
    Path("bin").mkdir()
    Path("bin", program).write_text(f"#!/bin/sh\necho '{answer}'\n")
    Path("bin", program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    message = ingot(*command, status=75 if stops else 0).stderr
    assert last_step() == (1 if stops else 12)
    assert ("did not tell the job's time" in message) == ("error" in answer)


def test_divergence_names_the_step_the_tensor_and_the_last_checkpoint(command):
    command += ["train.clip=0", "checkpoint.every=1", "schedule.name=constant"]
    ingot(*command, "train.stop_at=2", status=75)
    message = ingot(*command, "optim.lr=1e15", "--allow-change", "optim.lr", status=1).stderr
    step = last_step()
    assert f"step {step + 1}: training diverged: the gradient of model." in message
    assert f"The last good checkpoint is run/checkpoints/step-{step}" in message
    assert not Path("run/model").exists()
