"""Runs that go on in the background, and their ranks."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

LOG = Path("run/metrics.jsonl")


def checkpoints():
    return sorted(path.name for path in Path("run/checkpoints").glob("*"))


def is_saving():
    return any(name.endswith(".partial") for name in checkpoints())


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "the run ended before its moment"
        time.sleep(0.0002)


def last_step():
    lines = LOG.read_text().split("\n")[:-1] if LOG.exists() else []
    return json.loads(lines[-1])["step"] if lines else 0


def rank_processes():
    """The process ids, by rank, of the ranks that work in this test's folder."""
    if not Path("/proc/self/environ").exists():
        pytest.skip("finding the ranks needs /proc")
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() != Path.cwd():
                continue
            for entry in (process / "environ").read_bytes().split(b"\0"):
                if entry.startswith((b"OMPI_COMM_WORLD_RANK=", b"RANK=")):
                    found[int(entry.partition(b"=")[2])] = int(process.name)
    return found


def wait_for_no_rank(seconds=10):
    end = time.monotonic() + seconds
    while rank_processes():
        assert time.monotonic() < end, "a rank has outlived its job"
        time.sleep(0.02)


@contextmanager
def training(command, steps=3):
    """The process, once it has made that many more steps. `ended` waits for its messages."""
    goal = last_step() + steps
    with Path("stderr").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            wait_until(lambda: last_step() >= goal, process)
            yield process
        finally:
            process.kill()


def ended(process, status):
    found = process.wait(timeout=60)
    message = Path("stderr").read_text()
    assert found == status, message
    wait_for_no_rank()
    return message
