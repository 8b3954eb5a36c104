"""What the reference cases leave out: reduced precision, resuming, scoring and generating.

The model has heads of 64 and attends by document, so on a GPU in bf16 it runs flash attention.
"""

import json
import math
import random
from pathlib import Path

from check.program import metric, require, run

SETTINGS = """
    model.hidden_size=128 model.num_attention_heads=2 model.num_key_value_heads=1
    model.num_hidden_layers=2 train.seq_len=128 train.batch_size=4 train.micro_batch=3
    train.steps=20 optim.lr=1e-3 data.attend=document data.valid=0.05 log.peak_flops=1e9
""".split()  # noqa: SIM905

# Of the loss at any step, relative to that of fp32 on the CPU.
TOLERANCES = {"fp32": 1e-4, "tf32": 5e-3, "bf16-mixed": 2e-2, "bf16": 2e-2}


def worst_error(got: list[float], want: list[float]) -> float:
    return max(math.fabs(a - b) / b for a, b in zip(got, want, strict=True))


def require_same_bits(one: Path, other: Path, event: str) -> None:
    require(metric(one, "loss") == metric(other, "loss"), f"{event} changes the losses")
    first, second = ((out / "model/model.safetensors").read_bytes() for out in (one, other))
    require(first == second, f"{event} changes the weights")


class WholeRuns:
    def __init__(self, ingot: Path, device: str, scratch: Path) -> None:
        self._ingot = ingot
        self._device = f"device={device}"
        self._scratch = scratch
        self._data = scratch / "stories.jsonl"
        draw = random.Random(0)
        words = ["the cat", "a dog", "sees", "greets", "the king", "and then"]
        stories = (" ".join(draw.choices(words, k=draw.randint(1, 30))) for _ in range(400))
        self._data.write_text("".join(json.dumps({"text": text}) + "\n" for text in stories))

    def check_precisions(self) -> None:
        want = metric(self.train("cpu", "device=cpu", "train.precision=fp32"), "loss")
        require(want[-1] < 0.7 * want[0], f"the loss on the CPU does not fall: {want}")
        for precision, limit in TOLERANCES.items():
            got = metric(self.train(precision, f"train.precision={precision}"), "loss")
            error = worst_error(got, want)
            require(error <= limit, f"in {precision} the loss is off by {error:.1e}, over {limit}")

    def check_experts_under_muon(self) -> None:
        """On a GPU, these take grouped and batched products."""
        settings = ["model.num_experts=4", "model.num_experts_per_tok=2", "optim.name=muon"]
        want = self.train("cpu-experts", *settings, "device=cpu", "train.precision=fp32")
        got = self.train("experts", *settings, "train.precision=bf16-mixed")
        error = worst_error(metric(got, "loss"), metric(want, "loss"))
        require(error <= TOLERANCES["bf16-mixed"], f"with experts the loss is off by {error:.1e}")

    def check_resume(self) -> None:
        settings = ["train.deterministic=true", "train.precision=bf16-mixed"]
        whole = self.train("whole", *settings)
        self.train("resumed", *settings, "train.stop_at=7", status=75)
        require_same_bits(whole, self.train("resumed", *settings), "a resume")

    def check_inference(self) -> None:
        model = self.train("model") / "model"
        losses, texts = [], []
        for device in (self._device, "device=cpu"):
            settings = [device, "train.precision=fp32"]
            scored = run(self._ingot, "eval", model, "--data", self._data, *settings)
            losses.append(json.loads(scored)["loss"])
            greedy = ["--prompt", "the ki", "--temperature", 0, "--max-tokens", 8]
            texts.append(run(self._ingot, "generate", model, *greedy, *settings))
        require(math.isclose(*losses, rel_tol=1e-4), f"the losses differ from the CPU's: {losses}")
        require(texts[0] == texts[1] != "", f"the text differs from the CPU's: {texts}")

    def command(self, name: str, *settings: str) -> list[str]:
        places = [f"data.train={self._data}", f"out={self._scratch / name}"]
        return [str(self._ingot), "train", *SETTINGS, *places, self._device, *settings]

    def train(self, name: str, *settings: str, status: int = 0) -> Path:
        run(*self.command(name, *settings), status=status)
        return self._scratch / name
