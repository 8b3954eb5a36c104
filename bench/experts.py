"""Times models with experts beside their dense equals, and beside transformers.

The dense equal has one MLP as wide as the active experts together. The sides take turns, and each
ratio is taken within a round.
"""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from transformers import Qwen3MoeConfig, Qwen3MoeForCausalLM

from bench import machine
from bench.commands import figures_of, make_parser, print_table, spread, timed
from bench.pytorch_steps import make_step
from bench.shape import Shape
from bench.transformers_llama import MeanLoss, config_fields

STEPS = 3
# `batched_mm` copies an expert's weights for each of its tokens: gigabytes a layer.
IMPLEMENTATIONS = ("eager", "grouped_mm")
PRECISIONS = ("fp32", "autocast", "bf16")  # the last with weights and moments in bf16


@dataclass(frozen=True)
class Sparse:
    """A Qwen3-MoE whose active experts share out the width of a shape's MLP."""

    shape: Shape
    experts: int
    active: int

    @property
    def fields(self) -> dict[str, Any]:
        return {
            "num_experts": self.experts,
            "num_experts_per_tok": self.active,
            "moe_intermediate_size": self.shape.intermediate_size // self.active,
            "norm_topk_prob": True,
        }


def models() -> dict[str, Sparse]:
    tiny, small = Shape.load("tiny"), Shape.load("small")
    # With a small head, the layers dominate.
    layers = replace(small, vocab_size=tiny.vocab_size)
    return {
        "tiny": Sparse(tiny, 8, 2),
        "small": Sparse(small, 8, 2),
        "layers": Sparse(layers, 8, 2),
        "many": Sparse(layers, 128, 8),
    }


def run_ingot(ingot: Path, shape: Shape, arch: str, fields: dict[str, Any]) -> dict[str, Any]:
    command = [ingot, "bench", shape.path, "--json", "--warmup", 2, "--steps", STEPS, "device=cpu"]
    command += [f"threads={torch.get_num_threads()}", f"model.arch={arch}"]
    command += [f"model.vocab_size={shape.vocab_size}"]
    command += [f"model.head_dim={shape.hidden_size // shape.num_attention_heads}"]
    return figures_of(
        [*command, *(f"model.{key}={value}".lower() for key, value in fields.items())]
    )


def their_step(
    sparse: Sparse, implementation: str, precision: str, compiled: bool = False
) -> Callable[[], None]:
    """A step in transformers, which has been taken once."""
    model = Qwen3MoeForCausalLM(Qwen3MoeConfig(**config_fields(sparse.shape), **sparse.fields))
    model.set_experts_implementation(implementation)
    loss = MeanLoss(model).to(torch.bfloat16 if precision == "bf16" else torch.float32).train()
    step = make_step(loss, sparse.shape, autocast=precision == "autocast", compiled=compiled)
    step()
    return step


def fastest_mode(sparse: Sparse) -> tuple[str, Callable[[], None]]:
    """The name of transformers' fastest mode, by its second step, and a step of it."""

    def trial(implementation: str, precision: str) -> tuple[float, str, Callable[[], None]]:
        step = their_step(sparse, implementation, precision)
        seconds, name = timed(step)[0], f"{implementation}, {precision}"
        print(f"transformers, {name}: {seconds:.2f} s a step", file=sys.stderr)
        return seconds, name, step

    trials = (trial(kind, precision) for kind in IMPLEMENTATIONS for precision in PRECISIONS)
    return min(trials, key=lambda found: found[0])[1:]


def compare(ingot: Path, sparse: Sparse, rounds: int, compiled: bool) -> list[str]:
    mode, step = fastest_mode(sparse)
    rivals = [step]
    if compiled:
        # The eager experts branch on their data, and the grouped product compiles only in bf16.
        rivals.append(their_step(sparse, "grouped_mm", "bf16", compiled=True))
    runs = []
    for _ in range(rounds):
        dense = run_ingot(ingot, sparse.shape, "qwen3", {})
        ours = run_ingot(ingot, sparse.shape, "qwen3_moe", sparse.fields)
        theirs = [statistics.median(timed(rival)[0] for _ in range(STEPS)) for rival in rivals]
        runs.append(
            [
                ours["tokens_per_second"],
                ours["flops_per_second"] / dense["flops_per_second"],
                *(seconds / ours["step_seconds"] for seconds in theirs),
            ]
        )
    speeds, over_dense, *over_rivals = zip(*runs, strict=True)
    return [
        f"{sparse.active} of {sparse.experts}",
        f"{statistics.median(speeds):,.0f}",
        spread(over_dense),
        mode,
        *map(spread, over_rivals),
    ]


def main() -> None:
    chosen = models()
    parser = make_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=chosen, default=list(chosen))
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    args = parser.parse_args()
    torch.set_num_threads(machine.physical_cores())
    torch.manual_seed(0)
    header = [
        "model",
        "experts",
        "tokens/s",
        "FLOP rate ÷ dense",
        "transformers' best",
        "speed ÷ that",
    ]
    print_table(
        header + (["÷ compiled"] if args.compile else []),
        (
            [name, *compare(args.ingot, chosen[name], args.rounds, args.compile)]
            for name in args.only
        ),
    )


if __name__ == "__main__":
    main()
