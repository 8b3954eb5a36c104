"""Takes a pretrained model to the language of a text, with each kind of swap and with none.

Every fortieth paragraph is held out. Each model trains its embeddings and then all of its weights,
and is scored before and after each phase. What is finished is kept in the folder, and is not made
again.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from bench.commands import figures_of, make_parser, output_of, print_table

NO_SWAP = "none"
METHODS = ["focus", "mean", "random", NO_SWAP]
HELD_OUT_EVERY = 40
VOCABULARY = 4096
# The defaults suit a corpus of gigabytes.
FOCUS = ["focus.dim=100", "focus.epochs=20", "focus.min_count=3", "threads=1"]
RUN = ["train.steps=48", "train.batch_size=2", "train.seq_len=256", "schedule.warmup=4"]
PHASES = {"embeddings": ["train.only=[wte]", "optim.lr=3e-3"], "all": ["optim.lr=3e-4"]}


def prepare(args: argparse.Namespace) -> None:
    args.folder.mkdir(parents=True, exist_ok=True)
    paragraphs = [line for line in args.text.read_text(encoding="utf-8").split("\n") if line]
    for name, held_out in ("train.txt", False), ("held-out.txt", True):
        lines = [
            f"{line}\n"
            for number, line in enumerate(paragraphs, 1)
            if (number % HELD_OUT_EVERY == 0) == held_out
        ]
        (args.folder / name).write_text("".join(lines), encoding="utf-8")
    tokenizer, text = args.folder / "tokenizer", args.folder / "train.txt"
    if not tokenizer.exists():
        output_of([args.ingot, "tokenizer-train", "--vocab", VOCABULARY, "--out", tokenizer, text])


def adapt(method: str, args: argparse.Namespace) -> dict[str, Any]:
    """The number of held-out tokens, and the bits per byte at each stage."""
    text = args.folder / "train.txt"

    def score(model: Path | str) -> dict[str, Any]:
        held_out = args.folder / "held-out.txt"
        return figures_of([args.ingot, "eval", model, "--data", held_out, "eval.seq_len=256"])

    model = args.model if method == NO_SWAP else args.folder / method / "swapped"
    if method != NO_SWAP and not model.exists():
        flags = ["--tokenizer", args.folder / "tokenizer", "--init", method, "--out", model]
        keys = [f"focus.corpus={text}", *FOCUS] if method == "focus" else []
        output_of([args.ingot, "swap-tokenizer", args.model, *flags, *keys])
    first = score(model)
    bits = [first["bits_per_byte"]]
    for phase, keys in PHASES.items():
        out = args.folder / method / phase
        places = [f"model.from={model}", f"data.train={text}", "data.valid=null", f"out={out}"]
        output_of([args.ingot, "train", *places, *RUN, *keys])
        model = out
        bits.append(score(model)["bits_per_byte"])
    return {"tokens": first["tokens"], "bits": bits}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path, help="a paragraph on each line")
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a GPT-2")
    parser.add_argument("--only", action="append", choices=METHODS, help="may be repeated")
    args = parser.parse_args()
    prepare(args)
    rows = []
    for method in args.only or METHODS:
        saved = args.folder / f"{method}.json"
        if not saved.exists():
            saved.write_text(json.dumps(adapt(method, args)))
        result = json.loads(saved.read_text())
        bits = [f"{value:.3f}" for value in result["bits"]]
        rows.append([method, result["tokens"], *bits])
    header = ["swap", "held-out tokens", "at the start", "embeddings trained", "all trained"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
