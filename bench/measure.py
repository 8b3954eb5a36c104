"""Runs each side in a process of its own, and decides which of PyTorch's modes to time."""

import json
import os
import shlex
import signal
import statistics
import subprocess
import sys
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from bench.errors import BenchError
from bench.results import Comparison, IngotRun, PytorchRun
from bench.shape import Shape

# In the order in which they run: the eager modes show whether autocast is worth compiling.
MODE_FLAGS = {
    "eager-fp32": [],
    "eager-bf16": ["--autocast"],
    "compile-fp32": ["--compile"],
    "compile-bf16": ["--compile", "--autocast"],
}

# Autocast that is this many times slower than fp32 is being emulated; compiling cannot save it.
HOPELESS_SLOWDOWN = 2

# With these, glibc never gives memory back, which spares PyTorch's steps their page faults.
KEPT_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


@dataclass(frozen=True)
class Setup:
    """What is the same for every process that runs one shape."""

    shape: Shape
    threads: int
    warmup: int
    steps: int
    device: str = "cpu"
    model: str = "transformers"  # PyTorch's
    keeps_pages: bool = False  # PyTorch's allocator


def default_steps(shape: Shape, threads: int, device: str) -> int:
    """About ten seconds of work, within the bounds that a steady median needs."""
    flops = 0.75e12 * threads if device == "cpu" else 1e15
    return max(3, min(40, round(flops / shape.flops_per_step)))


def compare(setup: Setup, ingot: Path, precision: str, modes: list[str]) -> Comparison:
    """Times ingot before and after PyTorch, so that a drift in the machine's speed shows."""
    before = run_ingot(setup, ingot, precision)
    pytorch_runs = run_modes(setup, modes)
    kept_runs = run_with_kept_pages(setup, pytorch_runs) if setup.device == "cpu" else []
    after = run_ingot(setup, ingot, precision)
    dropped = [mode for mode in modes if mode not in pytorch_runs]
    return Comparison(
        shape=setup.shape.name,
        warmup=setup.warmup,
        steps=setup.steps,
        ingot_runs=[before, after],
        pytorch_runs=list(pytorch_runs.values()),
        dropped_modes=dropped,
        kept_pages_runs=kept_runs,
    )


def run_ingot(setup: Setup, ingot: Path, precision: str) -> IngotRun:
    _announce(setup, "ingot")
    command = [str(ingot), "bench", str(setup.shape.path), "--json"]
    command += [f"device={setup.device}", f"threads={setup.threads}"]
    command += [f"train.precision={precision}", f"train.batch_size={setup.shape.batch_size}"]
    output = _parse_output(_run(setup, command))
    try:
        run = IngotRun(**{field.name: output[field.name] for field in fields(IngotRun)})
    except KeyError as error:
        raise BenchError(f"{ingot} bench did not report {error}") from None
    if run.threads != setup.threads:
        raise BenchError(f"{ingot} ran on {run.threads} threads instead of {setup.threads}")
    return run


def run_modes(setup: Setup, modes: list[str]) -> dict[str, PytorchRun]:
    """Times PyTorch in the given modes, and leaves out those that are hopeless."""
    runs: dict[str, PytorchRun] = {}
    autocast_is_hopeless = False
    for mode in (mode for mode in MODE_FLAGS if mode in modes):
        if mode == "compile-bf16" and autocast_is_hopeless:
            continue
        limit = None
        if mode == "eager-bf16" and "eager-fp32" in runs:
            limit = HOPELESS_SLOWDOWN * statistics.median(runs["eager-fp32"].step_seconds)
        run = run_pytorch(setup, mode, limit)
        if run:
            runs[mode] = run
        if limit and (not run or statistics.median(run.step_seconds) > limit):
            autocast_is_hopeless = True
    return runs


def run_with_kept_pages(setup: Setup, runs: dict[str, PytorchRun]) -> list[PytorchRun]:
    """Times those of the modes again that are not hopelessly slower than the fastest."""
    least = max(run.tokens_per_second for run in runs.values()) / HOPELESS_SLOWDOWN
    modes = [mode for mode, run in runs.items() if run.tokens_per_second >= least]
    kept = (run_pytorch(replace(setup, keeps_pages=True), mode, None) for mode in modes)
    return [run for run in kept if run]


def run_pytorch(setup: Setup, mode: str, step_limit: float | None) -> PytorchRun | None:
    """Returns None if the steps took longer than `step_limit` seconds on average."""
    _announce(setup, f"PyTorch {mode}" + (", keeping its pages" if setup.keeps_pages else ""))
    command = _pytorch_command(setup, mode)
    if step_limit:
        command += ["--step-limit", str(step_limit)]
    process = _run(setup, [*command, "--stop-if-cold"])
    if step_limit and process.returncode == -signal.SIGALRM:
        return None
    output = _parse_output(process)
    if output["compiled_afresh"]:
        # A second process loads the kernels from the cache, without the compiler's memory.
        _announce(setup, f"PyTorch {mode}, now compiled")
        output = _parse_output(_run(setup, command))
    speed = setup.shape.tokens_per_step / statistics.median(output["step_seconds"])
    return PytorchRun(mode=mode, tokens_per_second=speed, **output)


def paired_ratios(setup: Setup, ingot: Path, precision: str, mode: str, rounds: int) -> list[float]:
    """ingot's speed over PyTorch's in short turns, seconds apart, so that both meet the same load.

    One PyTorch process waits between its turns; starting it anew would take longer than a turn.
    """
    turn = replace(setup, warmup=1, steps=max(2, setup.steps // 8))
    command = [*_pytorch_command(turn, mode), "--on-request", *_step_flags(turn)]
    ratios = []
    with subprocess.Popen(
        command, env=_environment(turn), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as pytorch:
        assert pytorch.stdout
        for _ in range(rounds):
            print(file=pytorch.stdin, flush=True)
            answer = pytorch.stdout.readline()
            if not answer:
                raise BenchError(f"{shlex.join(command)} ended with status {pytorch.wait()}")
            seconds = statistics.median(json.loads(answer)["step_seconds"])
            ours = run_ingot(replace(turn, keeps_pages=False), ingot, precision)
            ratios.append(seconds / ours.step_seconds)
    return ratios


def _pytorch_command(setup: Setup, mode: str) -> list[str]:
    command = [sys.executable, "-m", "bench.pytorch_steps", str(setup.shape.path.absolute())]
    command += ["--device", setup.device, "--model", setup.model]
    command += ["--rows", str(setup.shape.batch_size)]
    return [*command, "--threads", str(setup.threads), *MODE_FLAGS[mode]]


def _step_flags(setup: Setup) -> list[str]:
    return ["--warmup", str(setup.warmup), "--steps", str(setup.steps)]


def _environment(setup: Setup) -> dict[str, str]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(setup.threads))
    return os.environ | threads | (KEPT_PAGES if setup.keeps_pages else {})


def _announce(setup: Setup, side: str) -> None:
    print(f"{setup.shape.name}: {side}", file=sys.stderr)


def _run(setup: Setup, command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [*command, *_step_flags(setup)],
            env=_environment(setup),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from None


def _parse_output(process: subprocess.CompletedProcess[str]) -> dict[str, Any]:
    command = shlex.join(process.args)
    if process.returncode != 0:
        raise BenchError(f"{command} ended with status {process.returncode}:\n{process.stderr}")
    try:
        output: dict[str, Any] = json.loads(process.stdout)
    except json.JSONDecodeError:
        raise BenchError(f"{command} printed no JSON:\n{process.stdout}") from None
    return output
