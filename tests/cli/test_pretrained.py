"""The real GPT-2, if `hf download openai-community/gpt2` has put it into the user's cache."""

import json
from pathlib import Path

import pytest
import torch
from harness import ROOT, ingot
from huggingface_hub import try_to_load_from_cache
from models import load
from transformers import AutoTokenizer

# Looked up on import, before the fixtures hide the user's cache.
WEIGHTS = try_to_load_from_cache("openai-community/gpt2", "model.safetensors")
pytestmark = pytest.mark.skipif(
    not isinstance(WEIGHTS, str), reason="openai-community/gpt2 is not in the Hugging Face cache"
)


@pytest.fixture(scope="module")
def gpt2():
    folder = Path(WEIGHTS).parent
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
