"""One run that takes a part from every layer, and is killed."""

import json
import os
import signal

from harness import BINARY, ingot, metrics
from jobs import checkpoints, ended, last_step, rank_processes, training
from ranks import assert_same_run, write_uneven_chats

STEPS = 40
RUN = [
    "train",
    "model={arch: recurrent, hidden_size: 32, num_attention_heads: 2, attention_gate: true}",
    "model={prelude_layers: 1, core_layers: 2, coda_layers: 1}",
    "recurrence={mean: 3, backprop: 2, draws: 2}",
    "optim.name=kron",
    "data.train=chats.jsonl",
    f"train={{steps: {STEPS}, seq_len: 192, batch_size: 3, precision: fp32}}",
    "checkpoint.every=4",
    "eval.every=10",
    "log.peak_flops=1e9",
    "threads=1",
]


def test_gated_recurrence_under_kron_on_packed_chats_is_killed_on_two_shards_and_ends_on_one():
    write_uneven_chats("chats.jsonl")
    assert (
        max(json.loads(ingot("inspect", *RUN[1:], "--rows", 1, "--json").stdout)["documents"]) > 0
    )

    # The save of step 8 begins only once that of step 4 is whole.
    with training([BINARY, *RUN, "out=run", "--ranks", "2", "parallel.shard=2"], steps=10) as job:
        os.kill(rank_processes()[1], signal.SIGKILL)
        assert "was killed by signal 9" in ended(job, 1)
    saved = max(int(name.removeprefix("step-")) for name in checkpoints() if "." not in name)
    assert saved <= last_step() < STEPS

    ingot(*RUN, "out=run")
    ingot(*RUN, "out=unbroken")
    assert metrics("run", "ranks") == [2] * saved + [1] * (STEPS - saved)
    assert_same_run("run", "unbroken", ("loss", "grad_norm", "valid_loss", "targets", "recurrence"))
    losses = metrics("run", "loss")
    assert losses[-1] < losses[0] / 2
