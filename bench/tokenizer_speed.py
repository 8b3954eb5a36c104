"""Times ingot's tokenizer beside the batch encoding of the `tokenizers` library."""

import argparse
import json
import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import tokenizers

from bench.machine import physical_cores, processor_name

DATA = Path(__file__).resolve().parents[2] / "shared/data"
TOKENIZERS = [
    DATA / "tokenizers" / name / "tokenizer.json" for name in ["gpt2", "olmo2", "tinyllama"]
]
TEXTS = [DATA / "tinyshakespeare.txt", DATA / "german-novels.txt"]
DOCUMENT_CHARACTERS = 2000
LINES = {
    "letters": string.ascii_lowercase,
    "digits": string.digits,
    "one letter": "a",
    "spaces": " ",
}


@dataclass
class Pass:
    """One pass over some texts by a tokenizer that has just been loaded, so with a cold cache."""

    load_seconds: float
    seconds: float
    id_sums: list[int]
    peak_bytes: int = 0


def time_ingot(timer: Path, tokenizer: Path, texts: list[str], threads: int) -> Pass:
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(texts, file)
        file.flush()
        return Pass(
            **json.loads(subprocess.check_output([timer, tokenizer, file.name, str(threads)]))
        )


def time_library(tokenizer: Path, texts: list[str]) -> Pass:
    start = time.perf_counter()
    library = tokenizers.Tokenizer.from_file(str(tokenizer))
    library.no_truncation()
    library.no_padding()
    loaded = time.perf_counter()
    encodings = library.encode_batch_fast(texts, add_special_tokens=False)
    seconds = time.perf_counter() - loaded
    return Pass(loaded - start, seconds, [sum(encoding.ids) for encoding in encodings])


def compare(options: argparse.Namespace) -> None:
    text = "".join(path.read_text(encoding="utf-8") for path in options.text or TEXTS)
    texts = [text[at : at + DOCUMENT_CHARACTERS] for at in range(0, len(text), DOCUMENT_CHARACTERS)]
    megabytes = len(text.encode()) / 1e6
    print(f"{megabytes:.2f} MB, {options.threads} threads, tokenizers {tokenizers.__version__}\n")
    print("| tokenizer | ingot, MB/s | library, MB/s | ratio | ingot loads, s | library loads, s |")
    print("|---|---|---|---|---|---|")
    for tokenizer in options.tokenizer or TOKENIZERS:
        ours, theirs = [], []
        for _ in range(options.rounds):
            ours.append(time_ingot(options.timer, tokenizer, texts, options.threads))
            theirs.append(time_library(tokenizer, texts))
            if ours[-1].id_sums != theirs[-1].id_sums:
                sys.exit(f"{tokenizer}: the ids differ")
        speeds = [megabytes / statistics.median(p.seconds for p in side) for side in (ours, theirs)]
        loads = [statistics.median(p.load_seconds for p in side) for side in (ours, theirs)]
        print(
            f"| {tokenizer.parent.name} | {speeds[0]:.1f} | {speeds[1]:.1f} "
            f"| {speeds[0] / speeds[1]:.1f} | {loads[0]:.2f} | {loads[1]:.2f} |"
        )


def time_long_lines(options: argparse.Namespace) -> None:
    print("| tokenizer | line | 5 MB, s | 50 MB, s | peak, MB |\n|---|---|---|---|---|")
    for name, alphabet in LINES.items():
        table = (alphabet * 256)[:256].encode()
        line = random.Random(0).randbytes(50_000_000).translate(table).decode()
        for tokenizer in options.tokenizer or TOKENIZERS:
            short, long = (
                time_ingot(options.timer, tokenizer, [text], 1) for text in (line[:5_000_000], line)
            )
            print(
                f"| {tokenizer.parent.name} | {name} | {short.seconds:.2f} | {long.seconds:.1f} "
                f"| {long.peak_bytes / 1e6:.0f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/tokenize", description=__doc__)
    parser.add_argument("--timer", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--tokenizer", type=Path, action="append", help="a tokenizer.json")
    parser.add_argument("--text", type=Path, action="append", help="a UTF-8 text file")
    parser.add_argument("--threads", type=int, default=physical_cores())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--long-lines", action="store_true", help="time ingot alone on huge words")
    options = parser.parse_args()
    texts = [] if options.long_lines else options.text or TEXTS
    for path in (options.tokenizer or TOKENIZERS) + texts:
        if not path.is_file():
            parser.error(f"{path} is missing; name files with --tokenizer and --text")
    os.environ |= {"RAYON_NUM_THREADS": str(options.threads), "TOKENIZERS_PARALLELISM": "true"}
    print(processor_name())
    (time_long_lines if options.long_lines else compare)(options)


if __name__ == "__main__":
    main()
