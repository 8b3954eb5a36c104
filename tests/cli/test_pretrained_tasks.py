"""The real GPT-2 on HellaSwag."""

import json
from pathlib import Path

import pytest
import torch
from harness import REFERENCE, ingot, shared
from models import load
from real_gpt2 import FOLDER, needs_gpt2
from transformers import AutoTokenizer

pytestmark = needs_gpt2


@torch.no_grad()
def mean_losses(model, tokenizer, item):
    known = len(tokenizer(item["ctx"]).input_ids)
    rows = tokenizer([f"{item['ctx']} {end}" for end in item["endings"]], padding=True)
    ids, real = torch.tensor(rows.input_ids), torch.tensor(rows.attention_mask)[:, known:]
    logits = model(ids, logits_to_keep=ids.shape[1] - known + 1).logits[:, :-1]
    losses = -logits.log_softmax(-1).gather(2, ids[:, known:, None])[..., 0]
    return (losses * real).sum(1) / real.sum(1)


@pytest.mark.parametrize("real_items", [False, True])
def test_gpt2_makes_their_choices(real_items):
    file = REFERENCE / "cases/hellaswag/items.jsonl"
    if real_items:
        file = shared("data/hellaswag-val.jsonl")
    items = [json.loads(line) for line in file.read_text().splitlines()[:12]]
    folder = FOLDER
    keys = ["eval.tasks.hellaswag.items=12", "train.precision=fp32", "--details", "details.jsonl"]
    printed = json.loads(ingot("eval", folder, "--task", f"hellaswag={file}", *keys).stdout)
    choices = [
        json.loads(line)["choice"] for line in Path("details.jsonl").read_text().splitlines()
    ]

    model = load(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder, pad_token="<|endoftext|>")
    theirs = torch.stack([mean_losses(model, tokenizer, item) for item in items])
    assert choices == theirs.argmin(1).tolist()
    right = theirs[range(12), [item["label"] for item in items]].mean().item()
    assert printed["tasks"]["hellaswag"]["answer_loss"] == pytest.approx(right, abs=1e-4)
