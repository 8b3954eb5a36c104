"""Trains on a large corpus in each format, and measures the start, the memory and the waits.

python -m bench.streaming --ingot BINARY --tokenizer T --text SAMPLE.txt --folder SCRATCH
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.errors import BenchError
from bench.machine import physical_cores, processor_name

RUN = [
    "model.hidden_size=32",
    "model.num_hidden_layers=2",
    "train.seq_len=1024",
    "train.batch_size=1",
    "eval.max_documents=1",
    "eval.max_words=100",
]
BYTES_PER_CHUNK = 2_000_000

Chunks = Iterator[list[str]]


@dataclass(frozen=True)
class Figures:
    first_step_seconds: float
    peak_bytes: int
    wait_share: float


def make_chunks(sample: str, total_bytes: int) -> Chunks:
    """Documents of the sample's lines in random order, so that no window comes twice."""
    lines = sample.splitlines(keepends=True)
    draw = random.Random(0)
    while total_bytes > 0:
        chunk = []
        size = 0
        while size < BYTES_PER_CHUNK:
            chunk.append("".join(draw.choices(lines, k=draw.randint(5, 100))))
            size += len(chunk[-1].encode())
        total_bytes -= size
        yield chunk


def as_lines(chunk: list[str]) -> bytes:
    return "".join(json.dumps({"text": text}) + "\n" for text in chunk).encode()


def write_text(path: Path, chunks: Chunks) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines("".join(chunk) for chunk in chunks)


def write_lines(path: Path, chunks: Chunks) -> None:
    with path.open("wb") as file:
        file.writelines(map(as_lines, chunks))


def write_gzip(path: Path, chunks: Chunks) -> None:
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.writelines(map(as_lines, chunks))


def write_many(path: Path, chunks: Chunks) -> None:
    path.mkdir()
    for number, chunk in enumerate(chunks):
        for part in range(20):
            (path / f"{number}-{part}.txt").write_text("".join(chunk[part::20]), encoding="utf-8")


def write_parquet(path: Path, chunks: Chunks) -> None:
    with pq.ParquetWriter(path, pa.schema([("text", pa.string())])) as file:
        for chunk in chunks:
            file.write_table(pa.table({"text": chunk}))


def write_tokens(path: Path, chunks: Chunks) -> None:
    with path.open("wb") as file:
        for chunk in chunks:
            letters = np.frombuffer("".join(chunk).encode(), dtype=np.uint8)
            file.write(letters[::2].astype(np.uint16).tobytes())


WRITERS: dict[str, Callable[[Path, Chunks], None]] = {
    "one.txt": write_text,
    "one.jsonl": write_lines,
    "one.jsonl.gz": write_gzip,
    "many": write_many,
    "one.parquet": write_parquet,
    "one.bin": write_tokens,
}


def train(command: list[str], data: Path, steps: int) -> Figures:
    """One run with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "run/metrics.jsonl"
        keys = [f"data.train={data}", f"train.steps={steps}", f"out={log.parent}"]
        start = time.monotonic()
        with subprocess.Popen(
            [*command, *keys],
            env=os.environ | {"INGOT_CACHE": f"{scratch}/cache"},
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_size):
                time.sleep(0.02)
            first_step_seconds = time.monotonic() - start
            messages = process.communicate()[1]
        if process.returncode != 0:
            raise BenchError(messages)
        lines = [json.loads(line) for line in log.read_text().splitlines()]
    waited = sum(line["data_wait_seconds"] for line in lines)
    worked = sum(line["step_seconds"] for line in lines)
    return Figures(first_step_seconds, lines[-1]["peak_memory_bytes"], waited / worked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help=f"any of {', '.join(WRITERS)}; default all")
    parser.add_argument("--ingot", required=True)
    parser.add_argument("--tokenizer", required=True)
    parser.add_argument("--text", type=Path, required=True, help="a small text to draw lines from")
    parser.add_argument("--folder", type=Path, required=True, help="keeps the corpora for reuse")
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--steps", type=int, default=30)
    args = parser.parse_args()

    sample = args.text.read_text(encoding="utf-8")
    command = [args.ingot, "train", *RUN, f"tokenizer={args.tokenizer}"]
    # The loader's memory is what a run takes beyond the same run on the small text.
    small = train(command, args.text, steps=2)
    print(f"{processor_name()}, {physical_cores()} cores")
    print(f"On the small text: first step {small.first_step_seconds:.1f} s\n")
    print("| corpus | first step | loader memory | waiting for data |\n|---|---|---|---|")
    for name in args.formats or WRITERS:
        path = args.folder / f"{args.gigabytes:g}" / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name("unfinished")
            WRITERS[name](unfinished, make_chunks(sample, int(args.gigabytes * 1e9)))
            unfinished.rename(path)
        run = train(command, path, args.steps)
        megabytes = (run.peak_bytes - small.peak_bytes) / 1e6
        print(
            f"| `{name}` | {run.first_step_seconds:.1f} s | {megabytes:.0f} MB "
            f"| {run.wait_share:.3%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
