"""The real GPT-2 on HellaSwag, if `hf download openai-community/gpt2` has fetched it."""

import json
from pathlib import Path

import pytest
import torch
from harness import REFERENCE, ingot, shared
from huggingface_hub import try_to_load_from_cache
from models import load
from transformers import AutoTokenizer

# Looked up on import, before the fixtures hide the user's cache.
WEIGHTS = try_to_load_from_cache("openai-community/gpt2", "model.safetensors")
pytestmark = pytest.mark.skipif(
    not isinstance(WEIGHTS, str), reason="openai-community/gpt2 is not in the Hugging Face cache"
)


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
    folder = Path(WEIGHTS).parent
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
