"""Times a second thread, and ten times the rows, layers or vocabulary.

The sides take turns, and each ratio is taken within a round.
"""

from pathlib import Path
from typing import Any

from bench import machine
from bench.commands import figures_of, make_parser, print_table, spread
from bench.shape import STANDARD_SHAPES, Shape

Figures = dict[str, Any]


def bench(ingot: Path, shape: Shape, threads: int, *keys: str) -> Figures:
    steps = max(1, min(5, round(5e10 * threads / shape.flops_per_step)))
    command = [ingot, "bench", shape.path, "--json", "--steps", steps]
    return figures_of([*command, "device=cpu", f"threads={threads}", *keys])


def compare_threads(ingot: Path, shapes: list[str], rounds: int) -> None:
    def gain(shape: Shape) -> float:
        one, two = (float(bench(ingot, shape, threads)["step_seconds"]) for threads in (1, 2))
        return one / two

    rows = ([name, spread(gain(Shape.load(name)) for _ in range(rounds))] for name in shapes)
    print_table(["shape", "speed of two threads ÷ one"], rows)


def compare_sizes(ingot: Path, rounds: int) -> None:
    shape, threads = Shape.load("tiny"), machine.physical_cores()
    sizes = {
        "train.batch_size": shape.batch_size,
        "model.num_hidden_layers": shape.num_hidden_layers,
        "model.vocab_size": shape.vocab_size,
    }
    rows = []
    for key, size in sizes.items():
        pairs = [
            (bench(ingot, shape, threads), bench(ingot, shape, threads, f"{key}={10 * size}"))
            for _ in range(rounds)
        ]
        base, large = pairs[-1]
        rows.append(
            [
                key,
                spread(
                    large["flops_per_second"] / base["flops_per_second"] for base, large in pairs
                ),
                *(
                    f"{(large[field] - base[field]) / 1e6:,.0f}"
                    for field in ("peak_memory_bytes", "resting_memory_bytes")
                ),
            ]
        )
    header = ["ten times tiny's", "FLOP rate ÷ tiny's", "more MB at the peak", "more MB at rest"]
    print_table(header, rows)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("shapes", nargs="*", default=STANDARD_SHAPES, help="for the threads")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    compare_threads(args.ingot, args.shapes, args.rounds)
    print()
    compare_sizes(args.ingot, args.rounds)


if __name__ == "__main__":
    main()
