"""Trains one small model under each optimizer at several rates, and compares the best runs.

From its default, an optimizer's rate is doubled or halved until the validation loss rises on both
sides. Finished runs are kept in the folder, and are not made again.
"""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench import machine
from bench.commands import figures_of, make_parser, output_of, print_table

RUN = Path(__file__).parent / "tuning.yaml"
OPTIMIZERS = {
    "adamw": [],
    "adamw, schedule-free": ["optim.schedule_free=true"],
    "ellis": ["optim.name=ellis"],
    "muon": ["optim.name=muon"],
    # In so narrow a model, merging would turn each of attention's matrices into a vector.
    "shampoo": ["optim.name=shampoo", "optim.shampoo.merge_dims=0"],
    "caspr": ["optim.name=caspr", "optim.shampoo.merge_dims=0"],
    "caspr, gentler": ["optim.name=caspr", "optim.shampoo={merge_dims: 0, root: 4, cutoff: 1e-3}"],
    "kron": ["optim.name=kron"],
}
MOST_DOUBLINGS = 4

Lines = list[dict[str, Any]]


def final_bits(lines: Lines) -> float:
    return float(lines[-1]["valid_bits_per_byte"])


def climb(train: Callable[[int], Lines]) -> dict[int, Lines]:
    """The runs by their doublings of the default rate."""
    runs = {0: train(0)}
    while True:
        best = min(runs, key=lambda doublings: final_bits(runs[doublings]))
        untried = [each for each in (best + 1, best - 1) if each not in runs]
        if not untried or abs(best) == MOST_DOUBLINGS:
            return runs
        runs[untried[0]] = train(untried[0])


def tune(name: str, args: argparse.Namespace) -> tuple[float, dict[int, Lines]]:
    settings = [RUN, f"data.train={args.text}", *OPTIMIZERS[name]]
    chosen = figures_of([args.ingot, "plan", *settings, "--json"])["chosen"]
    # Muon's companion keeps its default.
    settings += [f"{key}={chosen[key]}" for key in ["optim.adamw.lr"] if key in chosen]

    def train(doublings: int) -> Lines:
        rate = f"{chosen['optim.lr'] * 2**doublings:g}"
        out = args.folder / "-".join([*name.replace(",", "").split(), rate])
        output_of([args.ingot, "train", *settings, f"optim.lr={rate}", f"out={out}"])
        return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]

    return chosen["optim.lr"], climb(train)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    with ThreadPoolExecutor(machine.physical_cores()) as pool:
        tuned = dict(
            zip(OPTIMIZERS, pool.map(lambda name: tune(name, args), OPTIMIZERS), strict=True)
        )

    def cost(lines: Lines) -> float:
        """A step's time over that of its own passes, which cancels the machine's drift."""
        whole = sum(at["step_seconds"] for at in lines)
        return float(whole / (whole - sum(at["optimizer_seconds"] for at in lines)))

    baseline = min(tuned["adamw"][1].values(), key=final_bits)
    rows = []
    for name, (default, runs) in tuned.items():
        doublings, lines = min(runs.items(), key=lambda run: final_bits(run[1]))
        reached = [
            at["step"] / len(baseline)
            for at in lines
            if at.get("valid_bits_per_byte", float("inf")) <= final_bits(baseline)
        ]
        slowdown = cost(lines) / cost(baseline)
        shares = [f"{reached[0]:.2f}", f"{reached[0] * slowdown:.2f}"] if reached else ["never"] * 2
        figures = [
            f"{final_bits(runs[0]):.3f}",
            f"{default * 2**doublings:g}",
            f"{final_bits(lines):.3f}",
        ]
        rows.append([name, f"{default:g}", *figures, f"{slowdown:.2f}", *shares])
    header = ["optimizer", "default rate", "bits per byte", "best rate", "bits per byte"]
    print_table([*header, "time of a step", "steps to AdamW's loss", "time to it"], rows)


if __name__ == "__main__":
    main()
