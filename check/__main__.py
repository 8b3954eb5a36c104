"""Tests ingot on a device, and then times it beside PyTorch. Exits 1 if any part fails."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from check.program import CheckError, require
from check.rank_runs import RankRuns
from check.reference_cases import Case
from check.whole_runs import WholeRuns

# A CPU needs half a minute for one row of the larger shape.
BENCH_FLAGS = {
    "cuda": "--mode eager-bf16 --mode compile-bf16 --warmup 3",
    "cpu": "--mode eager-fp32 --mode compile-fp32 --warmup 1 --steps 1 --rows 1",
}


def show(*command: object) -> None:
    status = subprocess.run([str(word) for word in command], check=False).returncode
    require(status == 0, f"{command[0]} ended with status {status}")


def doctor(args: argparse.Namespace) -> None:
    show(args.ingot, "doctor")
    # The op tests would skip a GPU that cannot be used, but this refuses it.
    plan = [args.ingot, "plan", f"device={args.device}"]
    usable = subprocess.run(plan, stdout=subprocess.DEVNULL, check=False).returncode == 0
    require(usable, f"device={args.device} cannot be used")


def op_tests(args: argparse.Namespace) -> None:
    only = "*cuda*:*Cuda*" if args.device == "cuda" else "-*cuda*:*Cuda*"
    show(args.op_tests, "--gtest_brief=1", f"--gtest_filter={only}")


def reference_cases(args: argparse.Namespace) -> None:
    cases = Case.all_in(args.cases)
    require(bool(cases), f"{args.cases} holds no cases")
    failed = []
    for case in cases:
        faults = case.faults(args.ingot, [f"device={args.device}"] if case.runs_model else [])
        print(f"{case.name}: {faults[0] if faults else 'ok'}")
        failed += [case.name] if faults else []
    require(not failed, ", ".join(failed))


def whole_runs(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        runs = WholeRuns(args.ingot, args.device, Path(scratch))
        runs.check_precisions()
        runs.check_experts_under_muon()
        runs.check_resume()
        runs.check_inference()


def rank_runs(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        runs = RankRuns(
            WholeRuns(args.ingot, args.device, scratch), args.ingot, args.device, scratch
        )
        runs.check_layouts()
        runs.check_kill(2, "parallel.shard=2")
        if args.device == "cuda":
            runs.check_kill(1, "optim.offload=true")
            runs.check_own_launcher()


def benchmark(args: argparse.Namespace) -> None:
    command = [sys.executable, "-m", "bench.compare", *(args.shapes or ["gpt2", "qwen"])]
    command += ["--ingot", args.ingot, "--device", args.device, "--model", "plain"]
    command += BENCH_FLAGS[args.device].split()
    command += ["--rows", args.rows] if args.rows else []
    command += ["--json", args.json] if args.json else []
    show(*command)


# In the order in which they run. A new check is a function and a line here.
PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    "doctor": doctor,
    "ops": op_tests,
    "cases": reference_cases,
    "runs": whole_runs,
    "ranks": rank_runs,
    "bench": benchmark,
}


def absolute(text: str) -> Path:
    return Path(text).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="check", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("setting", nargs="?", choices=("device=cuda", "device=cpu"), default="device=cuda")
    add("--only", action="append", choices=PARTS, help="run only this part; may be repeated")
    add("--shape", dest="shapes", action="append", help="time this, in place of gpt2 and qwen")
    add("--rows", metavar="N", help="rows of a timed step, for a GPU with less than 80 GB")
    add("--json", metavar="FILE", help="also write every timing to this file")
    add("--ingot", type=absolute, required=True, help="the program (a bundle sets these three)")
    add("--op-tests", type=absolute, required=True, help="the test program op_tests")
    add("--cases", type=absolute, required=True, help="the folder of the reference cases")
    args = parser.parse_args()
    args.device = args.setting.removeprefix("device=")
    return args


def main() -> int:
    args = parse_arguments()
    if args.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    verdicts = []
    for name in (name for name in PARTS if not args.only or name in args.only):
        print(f"== {name}", flush=True)
        start = time.monotonic()
        try:
            PARTS[name](args)
            verdict = "passed"
        except CheckError as error:
            print(error)
            verdict = "FAILED"
        verdicts.append(f"{name:7}{verdict} in {time.monotonic() - start:.0f} s")
    print(f"== summary, for device={args.device}", *verdicts, sep="\n")
    return int(any("FAILED" in verdict for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
