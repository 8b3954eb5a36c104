"""The real GPT-2, beside transformers."""

import json
from pathlib import Path

import pytest
import torch
from harness import ROOT, ingot
from models import load
from real_gpt2 import FOLDER, needs_gpt2
from transformers import AutoTokenizer

pytestmark = needs_gpt2


@pytest.fixture(scope="module")
def gpt2():
    folder = FOLDER
    return folder, load(folder), AutoTokenizer.from_pretrained(folder)


def test_gpt2_has_their_loss(gpt2):
    folder, model, tokenizer = gpt2
    text = (ROOT / "LICENSE").read_text()[:1000]
    Path("text.txt").write_text(text)
    ours = json.loads(ingot("eval", folder, "--data", "text.txt", "train.precision=fp32").stdout)
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(text).input_ids]])
    with torch.no_grad():
        assert ours["loss"] == pytest.approx(model(ids, labels=ids).loss.item(), abs=1e-4)


def test_gpt2_has_their_greedy_text(gpt2):
    folder, model, tokenizer = gpt2
    prompt = "The old lighthouse keeper opened the door and"
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    theirs = model.generate(ids, max_new_tokens=24, do_sample=False)[0, ids.shape[1] :]
    args = ["--prompt", prompt, "--max-tokens", 24, "--temperature", 0, "train.precision=fp32"]
    assert ingot("generate", folder, *args).stdout == tokenizer.decode(theirs)
