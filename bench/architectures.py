"""Times ExoFormer and a recurrent model beside plain Llama, and attention with a window.

The sides take turns, and each ratio is taken within a round.
"""

import json
import statistics
import tempfile
from pathlib import Path

from bench import machine
from bench.commands import figures_of, make_parser, output_of, print_table, spread
from bench.errors import BenchError
from bench.shape import Shape

# The recurrent model has the shape's six layers. A fixed depth gives every step the same FLOPs.
MODELS = {
    "llama": "",
    "exoformer": "model.arch=exoformer model.init_zero_outputs=false",
    "recurrent": "model.arch=recurrent model.prelude_layers=1 model.core_layers=4"
    " model.coda_layers=1 recurrence.sampler=fixed recurrence.mean=4 recurrence.backprop=2",
}
WINDOWS = {
    "sliding_window": "model.arch=mistral model.sliding_window=256",
    "train.window": "train.window.start=256 train.window.end=256",
}
KERNEL = "attention"  # the op in a trace, without the projections around it


def compare_flop_rates(ingot: Path, machine_keys: list[str], rounds: int) -> None:
    command = [ingot, "bench", Shape.load("small").path, "--json", "--steps", 3, *machine_keys]
    runs = [
        {name: figures_of([*command, *keys.split()]) for name, keys in MODELS.items()}
        for _ in range(rounds)
    ]
    rows = [
        [
            name,
            f"{statistics.median(run[name]['tokens_per_second'] for run in runs):,.0f}",
            f"{statistics.median(run[name]['flops_per_second'] for run in runs) / 1e9:.0f}",
            spread(
                run[name]["flops_per_second"] / run["llama"]["flops_per_second"] for run in runs
            ),
        ]
        for name in MODELS
    ]
    print_table(["model", "tokens/s", "GFLOP/s", "FLOP rate ÷ Llama's"], rows)


def attention_seconds(ingot: Path, keys: list[str]) -> float:
    """Of the kernel, forward and backward, in the trace of a second step."""
    shape = Shape.load("long")
    with tempfile.TemporaryDirectory() as scratch:
        tokens, out = Path(scratch) / "tokens.bin", Path(scratch) / "run"
        tokens.write_bytes(bytes([1, 0, 2, 0, 3, 0]) * 10_000)
        command = [ingot, "train", shape.path, f"data.train={tokens}", f"out={out}"]
        output_of([*command, "train.steps=2", "profile.every=2", "train.recompute=none", *keys])
        trace = json.loads((out / "traces/step-2/rank-0.json").read_text())
    spans = [event["dur"] for event in trace["traceEvents"] if event["name"] == KERNEL]
    if len(spans) != 2 * shape.num_hidden_layers:
        raise BenchError(f"the trace has {len(spans)} spans named {KERNEL!r}, not two a layer")
    return float(sum(spans)) / 1e6


def compare_windows(ingot: Path, machine_keys: list[str], rounds: int) -> None:
    masks = {"none": ""} | WINDOWS
    runs = [
        {
            name: attention_seconds(ingot, machine_keys + keys.split())
            for name, keys in masks.items()
        }
        for _ in range(rounds)
    ]
    rows = [
        [
            name,
            f"{1000 * statistics.median(run[name] for run in runs):.0f} ms",
            spread(run["none"] / run[name] for run in runs),
        ]
        for name in masks
    ]
    print_table(["window of 256", "attention in a step", "speed ÷ without"], rows)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["flops", "window"])
    args = parser.parse_args()
    machine_keys = ["device=cpu", f"threads={machine.physical_cores()}", "train.precision=fp32"]
    if args.only != "window":
        compare_flop_rates(args.ingot, machine_keys, args.rounds)
    if args.only != "flops":
        compare_windows(args.ingot, machine_keys, args.rounds)


if __name__ == "__main__":
    main()
