"""Times PyTorch's steps on two one-thread ranks over Gloo, and prints one JSON object."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from typing import Any

import torch
from torch import distributed
from torch.distributed.fsdp import fully_shard
from torch.multiprocessing.spawn import spawn
from torch.nn.parallel import DistributedDataParallel

from bench.plain_llama import Llama
from bench.shape import Shape

RANKS = 2


def wrapped(model: Llama, args: argparse.Namespace) -> Any:
    if args.wrapper == "ddp":
        whole = DistributedDataParallel(model, gradient_as_bucket_view=True)
        return torch.compile(whole, dynamic=False) if args.mode == "compiled" else whole
    # As torchtitan does: each block is compiled, and then sharded.
    for block in model.blocks:
        if args.mode == "compiled":
            block.compile(fullgraph=True, dynamic=False)
        fully_shard(block)
    if args.mode == "compiled":
        model.loss = torch.compile(model.loss, dynamic=False)  # type: ignore[method-assign]
    return fully_shard(model)


def time_steps(rank: int, args: argparse.Namespace, meeting: str) -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=RANKS)
    shape = Shape.load(args.shape)
    model = wrapped(Llama(shape), args)
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, lr=3e-4, betas=(0.9, 0.95), fused=True)
    seconds = []
    for _ in range(args.warmup + args.steps):
        tokens = torch.randint(shape.vocab_size, (shape.batch_size, shape.seq_len))
        start = time.perf_counter()
        model(tokens).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)
        seconds.append(time.perf_counter() - start)
    if rank == 0:
        speed = RANKS * shape.tokens_per_step / statistics.median(seconds[args.warmup :])
        print(json.dumps({"tokens_per_second": speed}), flush=True)
    distributed.barrier()
    distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape")
    parser.add_argument("wrapper", choices=("ddp", "fsdp2"))
    parser.add_argument("mode", choices=("eager", "compiled"))
    parser.add_argument("--warmup", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    args = parser.parse_args()
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    with tempfile.TemporaryDirectory() as scratch:
        spawn(time_steps, (args, f"{scratch}/meeting"), RANKS)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
