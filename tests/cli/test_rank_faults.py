"""A rank that is signalled, dies, hangs or is cut off loses no run."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import BINARY, SMALL, ingot, metrics, weights
from jobs import (
    checkpoints,
    ended,
    is_saving,
    last_step,
    rank_processes,
    training,
    wait_for_no_rank,
    wait_until,
)

TWO_SHARDS = ["--ranks", "2", "parallel.shard=2"]


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", "out=run", *SMALL, "threads=1"]


@pytest.fixture
def endless(command):
    return [BINARY, *command, "train.steps=1B", "schedule.name=constant", "checkpoint.every=0"]


def test_kills_of_two_sharded_ranks_change_no_bit(command):
    command += [*TWO_SHARDS, "train.steps=400", "checkpoint.every=3", "eval.every=50"]
    command += ["checkpoint.best=true", "log.tensor_stats=100"]
    draw = random.Random(0)
    during_saves = 0
    for kill in range(15):
        with training([BINARY, *command], steps=draw.randint(1, 8)) as process:
            victim = [process.pid, *rank_processes().values()][kill % 3]
            if kill % 5 < 3:
                wait_until(is_saving, process)
            else:
                time.sleep(draw.uniform(0, 0.005))
            os.kill(victim, signal.SIGKILL)
            message = ended(process, -signal.SIGKILL if victim == process.pid else 1)
        if victim != process.pid:
            assert message.count("error: ") == 1
            assert f"(process {victim}) was killed by signal 9" in message
        during_saves += is_saving()
    assert during_saves >= 2

    ingot(*command)
    ingot(*command, "out=unbroken", "checkpoint.every=0")
    assert weights("run") == weights("unbroken")
    for key in ("step", "tokens", "loss", "grad_norm", "valid_loss"):
        assert metrics("run", key) == metrics("unbroken", key)
    for name in ("best/model.safetensors", "tensor_stats.jsonl"):
        assert Path("run", name).read_bytes() == Path("unbroken", name).read_bytes()
    assert not list(Path("run").rglob("*.partial"))


def test_a_signal_to_the_supervisor_or_to_one_rank_stops_all_at_one_step(endless):
    for number, rank in [(signal.SIGINT, None), (signal.SIGTERM, None), (signal.SIGTERM, 1)]:
        with training([*endless, *TWO_SHARDS]) as process:
            os.kill(process.pid if rank is None else rank_processes()[rank], number)
            message = ended(process, 75)
        assert message.endswith(f"at step {last_step()} of 1000000000. Run it again to go on.\n")
        assert f"step-{last_step()}" in checkpoints()


def test_neither_a_suspension_nor_repeated_signals_lose_the_run(endless):
    large = ["model.hidden_size=512", "parallel.timeout=2"]
    with training([*endless, *large, "--ranks", "2"]) as process:
        process.send_signal(signal.SIGTSTP)
        time.sleep(2.5)
        process.send_signal(signal.SIGCONT)
        goal = last_step() + 2
        wait_until(lambda: last_step() >= goal, process)
        follower = rank_processes()[1]
        with suppress(ProcessLookupError):
            while process.poll() is None:
                os.kill(follower, signal.SIGTERM)
                time.sleep(0.01)
        ended(process, 75)
    assert checkpoints() == [f"step-{last_step()}"]


def test_a_rank_that_hangs_is_named_by_ranks_that_wait_for_others(endless):
    layout = ["--ranks", "4", "parallel.shard=2", "parallel.timeout=1.5"]
    for rank in (3, 0):
        with training([*endless, *layout]) as process:
            os.kill(rank_processes()[rank], signal.SIGSTOP)
            message = ended(process, 1)
        assert message.count("error: ") == 1
        assert f"error: rank {rank} on {os.uname().nodename} does not answer" in message
        assert "at step" in message
        Path("run/metrics.jsonl").unlink()


def test_bad_data_on_one_rank_saves_the_run_and_is_named():
    # Only rank 1 reads the last row of step 3, which has an id outside the vocabulary.
    tokens = bytearray([1, 0, 2, 0] * 5000)
    Path("tokens.bin").write_bytes(tokens)
    command = ["train", "data={train: tokens.bin, shuffle: false}", "out=run", *SMALL]
    command += ["model.vocab_size=8", "train.steps=1B", "checkpoint.every=0", *TWO_SHARDS]
    with training([BINARY, *command]) as process:
        with Path("tokens.bin").open("r+b") as file:
            file.seek(2 * (32 * 11 + 5))
            file.write(bytes([99]))
        message = ended(process, 2)
    assert message.count("error: ") == 1
    assert "error: rank " in message
    assert "tokens.bin" in message.partition("error: ")[2]
    assert checkpoints() == [f"step-{last_step()}"]


def test_divergence_and_a_failed_save_are_each_reported_once(command):
    command += [*TWO_SHARDS, "checkpoint.every=2", "train.clip=0", "schedule.name=constant"]
    message = ingot(*command, "out=wild", "optim.lr=1e15", status=1).stderr
    assert (message.count("error: step "), message.count("training diverged")) == (1, 1)

    with training([BINARY, *command, "train.steps=1B"], steps=5) as process:
        limit = ["prlimit", "--fsize=1000", f"--pid={rank_processes()[1]}"]
        subprocess.run(limit, check=True)
        message = ended(process, 1)
    assert message.count("error: ") == 1
    assert "could not be saved: rank 1 on " in message
    assert "The last good checkpoint is run/checkpoints/step-" in message


def test_a_damaged_shard_is_passed_over_by_all_ranks(command):
    command += [*TWO_SHARDS, "checkpoint.every=2"]
    ingot(*command, "train.stop_at=4", status=75)
    Path("run/checkpoints/step-4/optimizer-1.safetensors").write_bytes(b"")
    message = ingot(*command).stderr
    assert message.count("passing over a damaged checkpoint") == 1
    assert "Resuming from run/checkpoints/step-2" in message


class Hosts:
    """Two network namespaces of this test's own, joined by one link."""

    ADDRESSES = ("10.0.0.1", "10.0.0.2")

    def __init__(self):
        self.holders = []
        for index in range(2):
            start = ["unshare", "-r"] if index == 0 else [*self.enter(0), "unshare"]
            script = f"hostname host{index} && ip link set lo up && echo && exec cat"
            holder = subprocess.Popen(
                [*start, "--net", "--uts", "sh", "-c", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            self.holders.append(holder)
            if not holder.stdout.readline():
                pytest.skip("network namespaces cannot be made here")
        self.ip(0, f"link add wire type veth peer name wire netns {self.holders[1].pid}")
        for index, address in enumerate(self.ADDRESSES):
            self.ip(index, f"address add {address}/24 dev wire")
            self.ip(index, "link set wire up")
        # In place of ssh.
        Path("agent").write_text(
            f'#!/bin/sh\nshift\nexec nsenter -t {self.holders[1].pid} -n -u sh -c "$*"\n'
        )
        Path("agent").chmod(0o755)

    def enter(self, index):
        target = str(self.holders[index].pid)
        return ["nsenter", "-t", target, "-U", "-n", "-u", "--preserve-credentials"]

    def ip(self, index, words):
        subprocess.run([*self.enter(index), "ip", *words.split()], check=True)

    def mpirun(self, *command):
        options = ["--allow-run-as-root", "--host", ",".join(self.ADDRESSES), "--bind-to", "none"]
        options += ["--prtemca", "plm_ssh_agent", str(Path("agent").absolute())]
        options += ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
        return [*self.enter(0), shutil.which("mpirun"), *options, BINARY, *command]


@pytest.fixture
def hosts(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("two hosts need iproute2 and util-linux")
    made = Hosts()
    yield made
    for holder in made.holders:
        holder.communicate()


def test_a_run_on_two_hosts_survives_a_cut_link(command, hosts):
    command += ["parallel={shard: 2, timeout: 2}", "train.steps=300", "checkpoint.every=5"]
    with training(hosts.mpirun(*command), steps=20) as process:
        hosts.ip(1, "link set wire down")
        wait_for_no_rank(seconds=30)
        hosts.ip(1, "link set wire up")
        message = ended(process, 1)
    assert "error: rank 1 on host1 does not answer" in message
    assert last_step() < 300

    subprocess.run(hosts.mpirun(*command), check=True)
    ingot(*command, "out=unbroken", "--ranks", "2", "checkpoint.every=0")
    assert weights("run") == weights("unbroken")
    assert metrics("run", "loss") == metrics("unbroken", "loss")
    assert (
        json.loads(Path("run/checkpoints/step-300/manifest.json").read_text())["mesh"]["shard"] == 2
    )


def test_ranks_on_two_hosts_find_each_other_without_mpi(command, hosts):
    # Rank 1 reaches rank 0 by loopback, and yet rank 2 must reach it.
    ranks = []
    for rank, (host, leader) in enumerate([(0, "127.0.0.1")] * 2 + [(1, hosts.ADDRESSES[0])]):
        place = f"RANK={rank} WORLD_SIZE=3 LOCAL_WORLD_SIZE={2 - host} MASTER_ADDR={leader}"
        start = [*hosts.enter(host), "env", *place.split(), "MASTER_PORT=29500", "INGOT_JOB_KEY=k"]
        ranks.append(subprocess.Popen([*start, BINARY, *command, "parallel.start_timeout=30"]))
    assert [rank.wait() for rank in ranks] == [0] * 3
    assert metrics("run", "ranks") == [3] * 12
