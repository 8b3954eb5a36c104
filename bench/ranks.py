"""Times two one-thread ranks beside one, and beside PyTorch's DDP and FSDP2 over Gloo.

Every rank has the shape's rows. The sides take turns, and each ratio is taken within a round.
"""

import argparse
import sys

from bench.commands import figures_of, make_parser, print_table, spread
from bench.shape import Shape

ONE_RANK = "ingot, 1 rank"
LAYOUTS = {"ingot, 2 replicas": "parallel.shard=1", "ingot, 2 shards": "parallel.shard=2"}


def commands(args: argparse.Namespace) -> dict[str, list[object]]:
    shape = Shape.load(args.shape)
    steps: list[object] = ["--warmup", 1, "--steps", args.steps]
    ingot = [args.ingot, "bench", shape.path, "--json", "device=cpu", "threads=1", *steps]
    sides = {ONE_RANK: ingot}
    for name, layout in LAYOUTS.items():
        sides[name] = [*ingot, "--ranks", 2, layout, f"train.batch_size={2 * shape.batch_size}"]
    for wrapper in ("ddp", "fsdp2"):
        for mode in args.modes or ("eager", "compiled"):
            module = [sys.executable, "-m", "bench.pytorch_ranks", shape.path]
            sides[f"PyTorch {wrapper}, {mode}"] = [*module, wrapper, mode, *steps]
    return sides


def compare_speed(args: argparse.Namespace) -> None:
    sides = commands(args)
    speeds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(args.rounds):
        for name, command in sides.items():
            speeds[name].append(figures_of(command)["tokens_per_second"])
            print(f"{name}: {speeds[name][-1]:.0f} tokens/s", file=sys.stderr)
    rows = [
        [other, *(spread(map(float.__truediv__, speeds[own], speeds[other])) for own in LAYOUTS)]
        for other in sides
        if other not in LAYOUTS
    ]
    print_table(["speed over that of", *LAYOUTS], rows)


def compare_memory(args: argparse.Namespace) -> None:
    command = [args.ingot, "bench", Shape.load(args.memory_shape).path, "--json", "device=cpu"]
    command += ["--warmup", 0, "--steps", 1, "train.batch_size=4"]
    one = figures_of(command)
    four = figures_of([*command, "--ranks", 4, "parallel.shard=4", "parallel.reduce=micro"])
    rows = [
        [
            key,
            f"{one[key] / 1e6:.0f} MB",
            f"{four[key] / 1e6:.0f} MB",
            f"{four[key] / one[key]:.3f}",
        ]
        for key in ("resting_memory_bytes", "peak_memory_bytes")
    ]
    print_table([args.memory_shape, "1 rank", "worst of 4 shards", "ratio"], rows)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--shape", default="small")
    parser.add_argument("--memory-shape", default="135m")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--mode", dest="modes", action="append", choices=("eager", "compiled"))
    args = parser.parse_args()
    compare_speed(args)
    print()
    compare_memory(args)


if __name__ == "__main__":
    main()
