"""Times training, evaluating and generating with a pretrained model, in ingot and in transformers.

The sides take turns, and each ratio is taken within a round. Neither side's time includes loading:
ingot's is that of a command, less that of the same command on a single token.
"""

import json
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench import machine
from bench.commands import figures_of, make_parser, output_of, print_table, spread, timed
from bench.errors import BenchError
from bench.shape import Shape

TRAINING_LENGTH, TRAINING_STEPS = 512, 2
SCORED_ROWS, SCORED_LENGTH = 3, 1024
PROMPT, NEW_TOKENS = "The old lighthouse keeper opened the door and", 128


class Sides:
    """Each method returns the tokens per second of ingot, and those of transformers."""

    def __init__(self, ingot: Path, folder: str, scratch: Path) -> None:
        self.ingot, self.folder, self.scratch = ingot, folder, scratch
        self.keys = ["device=cpu", f"threads={torch.get_num_threads()}", "train.precision=fp32"]
        self.model = self.load()
        self.tokenizer = AutoTokenizer.from_pretrained(folder)

    def load(self, **fields: float) -> Any:
        return AutoModelForCausalLM.from_pretrained(self.folder, dtype=torch.float32, **fields)

    def train(self, dropout: float) -> tuple[float, float]:
        command = [self.ingot, "bench", f"model.from={self.folder}", "--json", *self.keys]
        command += [f"train.seq_len={TRAINING_LENGTH}", "train.batch_size=1"]
        command += [
            f"model.{at}_dropout={dropout}" for at in ("embedding", "residual", "attention")
        ]
        ours = figures_of([*command, "--steps", TRAINING_STEPS])["tokens_per_second"]

        model = self.load(embd_pdrop=dropout, resid_pdrop=dropout, attn_pdrop=dropout).train()
        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

        def step() -> None:
            ids = torch.randint(model.config.vocab_size, (1, TRAINING_LENGTH))
            model(ids, labels=ids, use_cache=False).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()

        step()
        seconds = statistics.median(timed(step)[0] for _ in range(TRAINING_STEPS))
        return ours, TRAINING_LENGTH / seconds

    @torch.inference_mode()
    def evaluate(self) -> tuple[float, float]:
        ids = torch.randint(self.model.config.vocab_size, (SCORED_ROWS * SCORED_LENGTH + 1,))
        np.save(self.scratch / "tokens.npy", ids.numpy())
        command = [
            self.ingot,
            "eval",
            self.folder,
            "--data",
            self.scratch / "tokens.npy",
            *self.keys,
        ]
        loading, _ = timed(lambda: output_of([*command, "eval.seq_len=1", "eval.rows=1"]))
        whole, printed = timed(lambda: output_of([*command, f"eval.seq_len={SCORED_LENGTH}"]))

        def loss_of(row: torch.Tensor) -> float:
            logits = self.model(row[None, :-1], use_cache=False).logits[0]
            return torch.nn.functional.cross_entropy(logits, row[1:]).item()

        rows = ids.unfold(0, SCORED_LENGTH + 1, SCORED_LENGTH)
        loss_of(rows[0, :64])
        seconds, loss = timed(lambda: statistics.mean(map(loss_of, rows)))
        if abs(json.loads(printed)["loss"] - loss) > 1e-4:
            raise BenchError(f"transformers has a loss of {loss}, and ingot printed {printed}")
        return (len(ids) - 2) / (whole - loading), (len(ids) - 1) / seconds

    def generate(self) -> tuple[float, float]:
        command = [self.ingot, "generate", self.folder, "--prompt", PROMPT, "--temperature", 0]
        loading, _ = timed(lambda: output_of([*command, *self.keys, "--max-tokens", 1]))
        whole, text = timed(lambda: output_of([*command, *self.keys, "--max-tokens", NEW_TOKENS]))

        prompt = self.tokenizer(PROMPT, return_tensors="pt")
        greedy = partial(self.model.generate, **prompt, do_sample=False)
        greedy(max_new_tokens=2)
        first, _ = timed(lambda: greedy(max_new_tokens=1))
        seconds, ids = timed(lambda: greedy(max_new_tokens=NEW_TOKENS))
        new = ids[0, prompt.input_ids.shape[1] :]
        if text != self.tokenizer.decode(new):
            raise BenchError(f"transformers wrote another text than ingot's {text!r}")
        return (len(new) - 1) / (whole - loading), (len(new) - 1) / (seconds - first)

    def generation_bound(self) -> float:
        """The tokens per second at which each would read its matrices at the memory's best rate."""
        command = [self.ingot, "bench", Shape.load("tiny").path, "--profile", "--json", *self.keys]
        rate: float = figures_of([*command, "--steps", 1])["read_bytes_per_second"]
        # A lookup reads one row of its table. A tied head is a module of its own.
        products = (m for m in self.model.modules() if not isinstance(m, torch.nn.Embedding))
        return rate / sum(int(w.nbytes) for m in products for w in m.parameters(recurse=False))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "--model",
        default="openai-community/gpt2",
        help="an id or a folder; training takes only a GPT-2",
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the start of a row's name")
    args = parser.parse_args()
    torch.set_num_threads(machine.physical_cores())
    torch.manual_seed(0)
    folder = args.model
    if not Path(folder).is_dir():
        files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
        folder = snapshot_download(folder, allow_patterns=files)
    with tempfile.TemporaryDirectory() as scratch:
        sides = Sides(args.ingot, folder, Path(scratch))
        jobs: dict[str, Callable[[], tuple[float, float]]] = {
            "training": partial(sides.train, 0.0),
            "training, dropout 0.1": partial(sides.train, 0.1),
            "evaluation": sides.evaluate,
            "generation": sides.generate,
        }
        jobs = {name: job for name, job in jobs.items() if name.startswith(args.only)}
        runs, of_bound = [], []
        for _ in range(args.rounds):
            runs.append({name: job() for name, job in jobs.items()})
            if "generation" in jobs:
                of_bound.append(runs[-1]["generation"][0] / sides.generation_bound())
    rows = [
        [
            name,
            *(f"{statistics.median(run[name][side] for run in runs):.1f}" for side in (0, 1)),
            spread(run[name][0] / run[name][1] for run in runs),
        ]
        for name in jobs
    ]
    print_table(["job", "ingot, tokens/s", "transformers", "ratio"], rows)
    if of_bound:
        print(f"\ningot generates at {spread(of_bound)} of the memory's bound.")


if __name__ == "__main__":
    main()
