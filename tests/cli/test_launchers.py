"""Ranks that find each other without MPI: under torchrun, srun and PyTorch's variables."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, SMALL, ingot, metrics, refusal, weights
from jobs import checkpoints, ended, last_step, rank_processes, training, wait_until

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--no-python", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1"]


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", "out=run", *SMALL, "log.peak_flops=1e9", "threads=1"]


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def start():
    """Starts a rank with these variables."""
    processes = []

    def start_rank(command, **variables):
        own = os.environ | {name: str(value) for name, value in variables.items()}
        pipes = {"stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([BINARY, *command], env=own, **pipes))
        return processes[-1]

    yield start_rank
    for process in processes:
        process.kill()
        process.wait()
        process.stderr.close()


def messages(processes, status):
    printed = "".join(process.communicate(timeout=60)[1] for process in processes)
    assert [process.returncode for process in processes] == [status] * len(processes), printed
    return printed


def test_torchrun_restarts_a_killed_rank_and_the_bits_are_those_of_mpi(command):
    command += ["parallel.shard=2", "train.steps=50", "checkpoint.every=5", "optim.name=muon"]
    launcher = [*TORCHRUN, "--nproc-per-node=2", "--max-restarts=1", BINARY]
    with training([*launcher, *command], steps=12) as process:
        os.kill(rank_processes()[0], signal.SIGKILL)
        message = ended(process, 0)
    assert message.count("error: rank 0 on ") == message.count(" has died, at step ") == 1
    assert message.count("Resuming from") == 1
    ingot(*command, "out=unbroken", "--ranks", "2", "checkpoint.every=0")
    assert weights("run") == weights("unbroken")
    assert metrics("run", "loss") == metrics("unbroken", "loss")


def test_tasks_of_srun_admit_only_their_own_and_stop_together(command, start, port):
    command += ["train.steps=1B", "schedule.name=constant", "model.hidden_size=256"]
    step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 3, "MASTER_PORT": port}
    step |= {"SLURM_STEP_NUM_NODES": 1, "SLURM_STEP_NODELIST": "localhost", "INGOT_JOB_KEY": "ours"}
    ranks = [start(command, **step, SLURM_PROCID=rank) for rank in (0, 2)]
    other = start(command, **step | {"INGOT_JOB_KEY": "theirs"}, SLURM_PROCID=1)
    assert "another job" in other.stderr.readline()
    other.kill()
    listeners = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [words[1] for words in listeners if words[3] == "0A" and f":{port:04X}" in words[1]] == [
        f"0100007F:{port:04X}"
    ]

    ranks.append(start(command, **step, SLURM_PROCID=1))
    wait_until(lambda: last_step() >= 2, ranks[0])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    ranks[1].terminate()
    assert "INGOT_JOB_KEY" not in messages(ranks, 75)
    assert f"step-{last_step()}" in checkpoints()
    assert set(metrics("run", "ranks")) == {3}


def test_without_a_key_a_task_of_plain_srun_or_a_pod_trains_alone(command, start, port):
    command += ["train.steps=1", "parallel.start_timeout=0.2"]
    step = {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 4, "SLURM_STEP_NUM_NODES": 1}
    pod = {"RANK": 1, "WORLD_SIZE": 4, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    assert "is 4, but this process trains alone" in messages([start(command, **step, **pod)], 0)


def test_a_rank_that_hangs_or_never_comes_is_named(command, start, port, monkeypatch):
    job = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    job |= {"TORCHELASTIC_RUN_ID": "without-a-store"}
    alone = start([*command, "parallel.start_timeout=0.2"], **job, RANK=1)
    assert "not all ranks have started" in messages([alone], 1)

    command += ["train.steps=1B", "parallel.timeout=0.5"]
    ranks = [start(command, **job, RANK=rank) for rank in range(2)]
    wait_until(lambda: last_step() >= 3, ranks[0])
    ranks[1].send_signal(signal.SIGSTOP)
    message = messages(ranks[:1], 1)
    assert "INGOT_JOB_KEY is not set" in message
    assert f"error: rank 1 on {os.uname().nodename} does not answer" in message

    for name, value in (job | {"RANK": 2}).items():
        monkeypatch.setenv(name, str(value))
    assert 'RANK: it is "2", and must be from 0 to 1' in refusal(*command)
