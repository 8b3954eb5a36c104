"""Sends a run's metrics.jsonl to Weights & Biases. ingot starts this from OUT/wandb.

Stdin is a socket that carries a JSON object a line, both ways. The trainer sends
{options, config, resumed}, then {checkpoint, step} for each save, then {complete}. This sends
{note} and {warning}, then {done} or {error}. If the socket ends, the trainer has died.
"""

from __future__ import annotations

import fcntl
import importlib
import json
import os
import queue
import re
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

FOLDER = Path(__file__).absolute().parent
POLL_SECONDS = 1
ORPHAN_SECONDS = 10
LOWEST = ("loss", "valid_loss")
ASIDE = ("out", "log", "machine")


class Trainer:
    """The other end of the socket. This process does not outlive it by more than a moment."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.messages: queue.Queue[dict[str, Any]] = queue.Queue()
        self.died = False
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with suppress(OSError, ValueError):
            for line in self._socket.makefile("rb"):
                self.messages.put(json.loads(line))
        self.died = True
        self.messages.put({"complete": False})
        time.sleep(ORPHAN_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)

    def tell(self, kind: str, text: str = "") -> None:
        with suppress(OSError):
            self._socket.sendall(json.dumps({kind: text}).encode() + b"\n")


class Progress:
    """The run's id and the last step that the client took, which a resume goes on from."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self._path = FOLDER / "ingot.json"
        self._config = {key: value for key, value in setup["config"].items() if key not in ASIDE}
        wanted_id = setup["options"]["id"]
        self.id: str = wanted_id or secrets.token_hex(6)
        self.step: int = 0
        with suppress(FileNotFoundError, ValueError):
            saved = json.loads(self._path.read_bytes())
            # A run that died before its first checkpoint may start again as another one.
            same_run = setup["resumed"] or saved["config"] == self._config
            if wanted_id == saved["id"] or (same_run and not wanted_id):
                self.id, self.step = saved["id"], saved["step"]
        self.save()

    def save(self) -> None:
        staging = self._path.with_suffix(".partial")
        staging.write_text(json.dumps({"id": self.id, "step": self.step, "config": self._config}))
        staging.replace(self._path)


class Metrics:
    """Follows metrics.jsonl."""

    def __init__(self) -> None:
        self._path = FOLDER.parent / "metrics.jsonl"
        self._offset = 0

    def new_lines(self) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            for text in file:
                if not text.endswith(b"\n"):
                    return
                self._offset += len(text)
                with suppress(ValueError):
                    line = json.loads(text)
                    if isinstance(line, dict) and "step" in line:
                        yield {name: value for name, value in line.items() if value is not None}


def wait_for_turn() -> BinaryIO:
    """The client of a trainer that was killed may still be sending its last lines."""
    lock = (FOLDER / "ingot.lock").open("wb")
    with suppress(OSError):  # not every file system has locks
        fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def start_run(wandb: Any, setup: dict[str, Any], run_id: str) -> Any:
    options = setup["options"]
    return wandb.init(
        dir=str(FOLDER.parent),
        id=run_id,
        resume="allow",
        project=options["project"] or os.environ.get("WANDB_PROJECT") or "ingot",
        entity=options["entity"],
        name=options["name"],
        group=options["group"],
        tags=options["tags"] or None,
        mode=None if options["mode"] == "auto" else options["mode"],
        config=setup["config"],
        allow_val_change=True,
        settings=wandb.Settings(console="off", disable_code=True),
    )


def upload(wandb: Any, run: Any, trainer: Trainer, folder: Path, step: int) -> None:
    """Waits until it is sent, so that a slow network cannot fill the disk with staged copies."""
    try:
        name = re.sub(r"[^\w.-]", "-", f"checkpoint-{run.id}", flags=re.ASCII)
        artifact = wandb.Artifact(name, type="checkpoint", metadata={"step": step})
        artifact.add_dir(str(folder), skip_cache=True)
        if not folder.exists():
            raise FileNotFoundError(folder)
        run.log_artifact(artifact, aliases=["latest", f"step-{step}"])
        if not run.offline:
            artifact.wait()
    except Exception as error:
        cause = error if folder.exists() else "a newer checkpoint has replaced it"
        trainer.tell("warning", f"{folder.name} was not uploaded: {cause}")


def send_new_lines(run: Any, metrics: Metrics, progress: Progress, low: dict[str, float]) -> None:
    """`low` gathers the lowest losses of all the lines, sent now or by an earlier process."""
    sent = progress.step
    for line in metrics.new_lines():
        for name in LOWEST:
            if name in line:
                low[f"lowest_{name}"] = min(line[name], low.get(f"lowest_{name}", line[name]))
        step = line.pop("step")
        if step > progress.step:
            run.log(line, step=step, commit=True)
            progress.step = step
    if progress.step > sent:
        progress.save()
        run.summary.update(low)


def follow(wandb: Any, trainer: Trainer, setup: dict[str, Any]) -> None:
    progress = Progress(setup)
    run = start_run(wandb, setup, progress.id)
    if run.disabled:
        return
    if not run.offline:
        # The server knows better what reached it.
        progress.step = run.step - 1
        trainer.tell("note", f"Weights & Biases: {run.url}")
    metrics = Metrics()
    lowest: dict[str, float] = {}
    message: dict[str, Any] = {}
    with ThreadPoolExecutor(max_workers=1) as uploads:
        while "complete" not in message:
            with suppress(queue.Empty):
                message = trainer.messages.get(timeout=POLL_SECONDS)
            if "checkpoint" in message and setup["options"]["checkpoints"]:
                folder = Path(message.pop("checkpoint"))
                uploads.submit(upload, wandb, run, trainer, folder, message["step"])
            send_new_lines(run, metrics, progress, lowest)
    run.summary.update({**lowest, "complete": message["complete"]})
    run.finish(exit_code=int(trainer.died))
    wandb.teardown()


def main() -> None:
    # A scheduler signals every process of a job. The trainer says when the last line is written.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    trainer = Trainer()
    setup = trainer.messages.get()
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_DATA_DIR", str(FOLDER))  # where uploads are staged
    try:
        with wait_for_turn():
            wandb = importlib.import_module("wandb")
            if not trainer.died:
                follow(wandb, trainer, setup)
        trainer.tell("done")
    except ImportError as error:
        fix = f"run `{sys.executable} -m pip install wandb`, or set log.wandb.python"
        trainer.tell("error", f"{sys.executable}: {error}\n  fix: {fix}")
    except Exception as error:
        fix = "check log.wandb and `wandb login`, or set log.wandb.mode=offline"
        trainer.tell("error", f"{error}\n  fix: {fix}")


if __name__ == "__main__":
    main()
