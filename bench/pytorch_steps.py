"""Times PyTorch's optimizer steps in one mode and prints one JSON object.

This runs in a process of its own, so that the peak memory is that of the mode alone.
"""

import argparse
import importlib
import json
import resource
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from torch._dynamo.utils import counters

from bench.shape import Shape

# Added to a time limit, so that one-off costs and a stall cannot end a competitive mode.
GRACE_SECONDS = 5.0


def make_model(shape: Shape, kind: str) -> torch.nn.Module:
    """A module from tokens to their mean loss."""
    # Imported here, since a GPU machine may have nothing but PyTorch.
    model: torch.nn.Module = importlib.import_module(f"bench.{kind}_llama").Llama(shape)
    return model.train()


def make_step(
    model: torch.nn.Module, shape: Shape, *, autocast: bool, compiled: bool
) -> Callable[[], None]:
    """Returns a function that takes one whole optimizer step on random tokens."""
    parameters = list(model.parameters())
    device = parameters[0].device.type
    groups = [
        {"params": [p for p in parameters if p.dim() >= 2], "weight_decay": 0.1},
        {"params": [p for p in parameters if p.dim() < 2], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=3e-4, betas=(0.9, 0.95), fused=True)

    # Only the loss is returned: the logits are freed early, and the compiler may fuse them away.
    loss_of = torch.compile(model, fullgraph=True, dynamic=False) if compiled else model

    def step() -> None:
        tokens = torch.randint(shape.vocab_size, (shape.batch_size, shape.seq_len), device=device)
        with torch.autocast(device, dtype=torch.bfloat16, enabled=autocast):
            loss = loss_of(tokens)
        torch.autograd.backward(loss)
        # Reading the norm waits for a GPU once a step, at the point where ingot does.
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True).item()
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)

    return step


def compiled_afresh() -> bool:
    return bool(counters["inductor"]["fxgraph_cache_miss"])


def peak_memory_bytes(device: str) -> int:
    if device == "cuda":
        return torch.cuda.max_memory_allocated()
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape")
    parser.add_argument("--device", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--warmup", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--autocast", action="store_true")
    parser.add_argument(
        "--stop-if-cold",
        action="store_true",
        help="stop after the first step if it had to fill the compiler's cache",
    )
    parser.add_argument(
        "--step-limit",
        type=float,
        metavar="SECONDS",
        help="die of SIGALRM once the steps so far have taken longer than this on average",
    )
    parser.add_argument(
        "--on-request",
        action="store_true",
        help="stay alive, and time the steps and print the result for each line of stdin",
    )
    return parser.parse_args()


def report_steps(step: Callable[[], None], args: argparse.Namespace) -> None:
    seconds: list[float] = []
    for number in range(1, args.warmup + args.steps + 1):
        if args.step_limit:
            # A signal's default action also ends a long kernel; a Python handler would wait for it.
            left = GRACE_SECONDS + number * args.step_limit - sum(seconds)
            signal.setitimer(signal.ITIMER_REAL, left)
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
        if args.stop_if_cold and compiled_afresh():
            break
    signal.setitimer(signal.ITIMER_REAL, 0)

    result = {
        "step_seconds": seconds[args.warmup :],
        "peak_memory_bytes": peak_memory_bytes(args.device),
        "compiled_afresh": compiled_afresh(),
    }
    print(json.dumps(result), flush=True)


def main() -> None:
    args = parse_arguments()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    shape = replace(Shape.load(args.shape), batch_size=args.rows)
    with torch.device(args.device):
        model = make_model(shape, args.model)
    step = make_step(model, shape, autocast=args.autocast, compiled=args.compile)
    for _ in sys.stdin if args.on_request else [""]:
        report_steps(step, args)


if __name__ == "__main__":
    main()
