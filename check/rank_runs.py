"""Several ranks give the numbers of one, and a kill changes no bit."""

import json
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path

from check.program import metric, require, run
from check.whole_runs import WholeRuns, require_same_bits, worst_error

EXPERTS = "model={arch: qwen3_moe, num_experts: 4, num_experts_per_tok: 2}"

# The ranks, their layout, what else differs from the usual run, and the tolerance of the loss.
LAYOUTS = [
    (3, ["parallel.shard=3", "parallel.reduce=micro"], [], 1e-4),
    (2, [], [], 1e-4),
    (2, ["parallel.offload=true"], [], 1e-4),
    (2, ["parallel.tensor=2"], [], 1e-4),
    (2, ["parallel.expert=2"], [EXPERTS], 1e-3),
    (4, ["parallel.shard=2", "optim.offload=true"], ["optim.name=muon"], 2e-3),
    (4, ["parallel.shard=2"], ["train.precision=bf16"], 2e-2),
    (4, ["parallel.shard=2", "parallel.tensor=2"], ["train.precision=bf16-mixed"], 2e-2),
]
PATIENCE = ["parallel.timeout=30", "parallel.start_timeout=90"]


class Job:
    """The ranks of one command on this host, started as any launcher may start them."""

    def __init__(self, command: list[str], ranks: int, gpus: int, log: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
        common = {**os.environ, **place, "WORLD_SIZE": str(ranks)}
        common["INGOT_JOB_KEY"] = secrets.token_hex()
        self._log = log
        self.processes = []
        with log.open("w") as stream:
            for rank in range(ranks):
                own = {**common, "RANK": str(rank)}
                # NCCL refuses two ranks on one GPU, unless it takes them to be on two hosts.
                if ranks > gpus:
                    own.update(NCCL_HOSTID=f"host{rank}", NCCL_IB_DISABLE="1")
                self.processes.append(subprocess.Popen(command, env=own, stderr=stream))

    def finish(self, *, killed: bool = False) -> None:
        statuses = [process.wait() for process in self.processes]
        printed = self._log.read_text(errors="replace")
        expected = all(statuses) if killed else not any(statuses)
        require(expected, f"the ranks ended with {statuses}:\n{printed[-2000:]}")
        require("share a GPU" not in printed, "the ranks did without NCCL")


class RankRuns:
    def __init__(self, runs: WholeRuns, ingot: Path, device: str, scratch: Path) -> None:
        self._runs = runs
        self._scratch = scratch
        self._on_gpu = device == "cuda"
        report = json.loads(run(ingot, "doctor", "--json", status=None)) if self._on_gpu else None
        self._gpus = len(report["cuda"]["devices"]) if report else 0

    def check_layouts(self) -> None:
        alone: dict[str, Path] = {}
        # The CPU's layouts have tests of their own.
        for index, (ranks, layout, others, limit) in enumerate(
            LAYOUTS[: None if self._on_gpu else 1]
        ):
            settings = ["train.precision=fp32", *others]
            if (key := str(others)) not in alone:
                alone[key] = self._runs.train(f"alone-{index}", *settings)
            out = self._scratch / f"layout-{index}"
            if self._on_gpu:
                self._start(out, ranks, [*settings, *layout]).finish()
            else:
                self._runs.train(out.name, *settings, *layout, f"--ranks={ranks}")
            error = worst_error(metric(out, "loss"), metric(alone[key], "loss"))
            name = " ".join([f"{ranks} ranks", *layout, *others])
            print(f"{name}: the loss is within {error:.1e} of one rank's", flush=True)
            require(error <= limit, f"that is over {limit}")

    def check_own_launcher(self) -> None:
        """With one GPU, tensors go through host memory. With more, preflight checks NCCL."""
        preflight = f"parallel.preflight={str(self._gpus > 1).lower()}"
        self._runs.train("own", "--ranks=2", "parallel.shard=2", preflight, *PATIENCE)

    def check_kill(self, ranks: int, *layout: str) -> None:
        settings = ["train.deterministic=true", "train.precision=bf16-mixed", *layout]
        settings += ["checkpoint.every=2"]
        whole, killed = (self._scratch / f"{name}-{ranks}" for name in ("whole", "killed"))
        self._start(whole, ranks, settings).finish()
        job = self._start(killed, ranks, settings)
        victim = job.processes[-1]
        while victim.poll() is None and not list(killed.glob("checkpoints/step-[2-8]")):
            time.sleep(0.001)
        victim.kill()
        job.finish(killed=True)
        self._start(killed, ranks, settings).finish()
        require_same_bits(whole, killed, f"killing one of {ranks} ranks")

    def _start(self, out: Path, ranks: int, settings: list[str]) -> Job:
        command = self._runs.command(out.name, *PATIENCE, *settings)
        return Job(command, ranks, self._gpus, self._scratch / "ranks.log")
