"""Times whole optimizer steps of ingot and PyTorch in turn, and prints a Markdown table."""

import argparse
import importlib.metadata
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bench import machine, measure
from bench.errors import BenchError
from bench.report import Report
from bench.shape import GPU_SHAPES, STANDARD_SHAPES, Shape


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add(
        "shapes",
        metavar="SHAPE",
        nargs="*",
        help=f"a shape file or name (default: {', '.join(STANDARD_SHAPES)}; "
        f"on a GPU {', '.join(GPU_SHAPES)})",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu", help="for both sides (default: cpu)")
    add("--rows", metavar="N", type=positive, help="rows of a step (default: the shape's)")
    add(
        "--model",
        choices=("transformers", "plain"),
        default="transformers",
        help="PyTorch's Llama: that of transformers (the default), or one that needs only PyTorch",
    )
    add("--ingot", metavar="BINARY", type=Path, help="time this binary and build none")
    add("--precision", default="auto", help="ingot's train.precision (default: auto)")
    add(
        "--mode",
        dest="modes",
        action="append",
        choices=measure.MODE_FLAGS,
        help="time PyTorch in this mode; may be repeated (default: all)",
    )
    add("--threads", metavar="N", type=positive, help="for both sides (default: one per core)")
    add("--steps", metavar="N", type=positive, help="timed steps (default: 3 to 40, by size)")
    add("--warmup", metavar="N", type=positive, default=2, help="untimed steps (default: 2)")
    add(
        "--rounds",
        metavar="N",
        type=positive,
        help="then alternate ingot and the fastest mode in N short turns, to cancel drift",
    )
    add("--json", metavar="FILE", type=Path, help="also write every measurement to this file")
    return parser.parse_args()


def versions(ingot: Path, model: str) -> dict[str, str]:
    try:
        banner = subprocess.check_output([ingot, "--version"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchError(f"cannot run {ingot}: {error}") from None
    found = {
        "ingot": banner.strip().removeprefix("ingot "),
        "PyTorch": importlib.metadata.version("torch"),
    }
    if model == "transformers":
        found[model] = importlib.metadata.version(model)
    return found


def run(args: argparse.Namespace) -> None:
    on_gpu = args.device == "cuda"
    names = args.shapes or (GPU_SHAPES if on_gpu else STANDARD_SHAPES)
    shapes = [Shape.load(name) for name in names]
    if args.rows:
        shapes = [replace(shape, batch_size=args.rows) for shape in shapes]
    if args.json and not args.json.parent.is_dir():
        raise BenchError(f"{args.json}: there is no folder {args.json.parent}")
    ingot = args.ingot.absolute()
    report = Report(
        device=args.device,
        processor=machine.gpu_name(ingot) if on_gpu else machine.processor_name(),
        threads=args.threads or machine.physical_cores(),
        versions=versions(ingot, args.model),
        modes=[mode for mode in measure.MODE_FLAGS if not args.modes or mode in args.modes],
        comparisons=[],
    )
    try:
        for shape in shapes:
            steps = args.steps or measure.default_steps(shape, report.threads, args.device)
            setup = measure.Setup(
                shape, report.threads, args.warmup, steps, args.device, args.model
            )
            comparison = measure.compare(setup, ingot, args.precision, report.modes)
            report.comparisons.append(comparison)
            if args.rounds:
                mode = comparison.fastest_pytorch.mode
                comparison.paired_ratios.extend(
                    measure.paired_ratios(setup, ingot, args.precision, mode, args.rounds)
                )
            if args.rounds and (kept := comparison.fastest_with_kept_pages):
                keeping = replace(setup, keeps_pages=True)
                comparison.kept_pages_paired_ratios.extend(
                    measure.paired_ratios(keeping, ingot, args.precision, kept.mode, args.rounds)
                )
    finally:
        # A failure on a late shape must not lose the minutes spent on the earlier ones.
        if report.comparisons:
            print(report.as_markdown())
            if args.json:
                args.json.write_text(report.as_json())


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except BenchError as error:
        sys.exit(f"bench: {error}")
