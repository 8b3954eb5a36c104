"""Times each optimizer's step, beside a copy of AdamW's bytes and beside torch.optim.Muon.

A step here includes the gradient's norm. The sides take turns, and each ratio is taken within a
round.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import torch

from bench import machine
from bench.commands import figures_of, make_parser, print_table, spread
from bench.shape import Shape

OPTIMIZERS = {
    "adamw": "",
    "ellis": "optim.name=ellis",
    "adamw, schedule-free": "optim.schedule_free=true",
    "adamw, bf16 moments": "optim.state_dtype=bf16",
    "muon": "optim.name=muon",
    "muon, fp32": "optim.name=muon optim.orthogonalize_dtype=fp32",
    "shampoo": "optim.name=shampoo",
    "caspr": "optim.name=caspr",
    "shampoo, new roots": "optim.name=shampoo optim.shampoo.roots_every=1",
    "kron, fitting": "optim.name=kron",
    "kron, not fitting": "optim.name=kron optim.kron.flat_steps=0 optim.kron.prob_decay=9",
}
# A weight, its gradient and two moments.
FLOATS_OF_ADAM = 4


def seconds_of(step: Callable[[], object], repeats: int) -> float:
    step()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def pytorch_muon(tensors: list[dict[str, Any]]) -> Callable[[], None]:
    """Its step on these tensors, with fused AdamW for those that ingot also gives to AdamW."""
    by_optimizer: dict[str, list[torch.Tensor]] = {"muon": [], "adamw": []}
    for tensor in tensors:
        weight = torch.randn(tensor["shape"], requires_grad=True)
        weight.grad = torch.randn_like(weight)
        by_optimizer[tensor["optimizer"]].append(weight)
    muon = torch.optim.Muon(by_optimizer["muon"], lr=0.02)
    adamw = torch.optim.AdamW(by_optimizer["adamw"], fused=True)
    weights = by_optimizer["muon"] + by_optimizer["adamw"]

    def step() -> None:
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        muon.step()  # type: ignore[no-untyped-call]
        adamw.step()

    return step


def in_fp32(step: Callable[[], None]) -> None:
    """torch.optim.Muon has no option for this, so its cast is made a copy."""
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        step()


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--shape", default="small")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("names", nargs="*", default=list(OPTIMIZERS), metavar="OPTIMIZER")
    args = parser.parse_args()
    threads = machine.physical_cores()
    torch.set_num_threads(threads)
    # The optimizer's work does not depend on the rows.
    run = [Shape.load(args.shape).path, "--json", "device=cpu", f"threads={threads}"]
    run += ["train.precision=fp32", "train.batch_size=1", "train.seq_len=64"]
    plan = figures_of([args.ingot, "plan", *run, "optim.name=muon"])
    source = torch.ones(FLOATS_OF_ADAM * plan["parameters"])
    copy = partial(torch.ones_like(source).copy_, source)
    muon = pytorch_muon(plan["tensors"])

    seconds: dict[str, list[float]] = {name: [] for name in args.names}
    copies: dict[str, list[float]] = {name: [] for name in args.names}
    speedups: dict[str, list[float]] = {name: [] for name in args.names}
    for _ in range(args.rounds):
        for name in args.names:
            command = [args.ingot, "bench", *run, "--steps", 3, *OPTIMIZERS[name].split()]
            own = figures_of(command)["optimizer_seconds"]
            seconds[name].append(own)
            copies[name].append(own / seconds_of(copy, 3))
            if name.startswith("muon"):
                best = min(seconds_of(muon, 1), seconds_of(partial(in_fp32, muon), 3))
                speedups[name].append(best / own)
    rows = [
        [
            name,
            f"{1000 * statistics.median(seconds[name]):.0f} ms",
            spread(copies[name]),
            spread(speedups[name]) if speedups[name] else "",
        ]
        for name in args.names
    ]
    print_table(["optimizer", "step", "÷ the copy", "speed ÷ torch.optim.Muon's best"], rows)


if __name__ == "__main__":
    main()
