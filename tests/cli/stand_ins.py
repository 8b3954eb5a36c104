"""Tiny stand-ins for the files, models and datasets that the manual's commands name."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import REFERENCE, SMALL, ingot

FAMILIES = {
    "llama": [
        "HuggingFaceTB/SmolLM2-135M",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "mistralai/Mistral-7B-v0.1",
    ],
    "gpt2": ["distilbert/distilgpt2", "openai-community/gpt2"],
    "qwen3": ["Qwen/Qwen3-0.6B"],
    "qwen3_moe": ["Qwen/Qwen3-30B-A3B"],
}
SITE = "https://example.org"


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def chat(question, answer):
    turns = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return {"messages": turns}


_choose = random.Random(0).choices
_WORDS = ["the", "a", "king", "cat", "dog", "sees", "greets", "fears", "and", "Jürgen"]
LINES = [" ".join(_choose(_WORDS, k=6)) + "." for _ in range(240)]
TEXT = "\n".join(LINES).encode()
DOCUMENTS = json_lines({"text": line} for line in LINES)
CHATS = json_lines(chat(line[:12], line[12:]) for line in LINES[:40])
SUMS = json_lines({"question": f"{n} and 1?", "answer": f"#### {n + 1}"} for n in range(5))
IDS = np.frombuffer(TEXT, np.uint8).astype(np.uint16).tobytes()

FILES = {
    "run.yaml": b"data: {train: book.txt}\n",
    "book.txt": TEXT,
    "other.txt": TEXT[:200],
    "tinyshakespeare.txt": TEXT,
    "german-novels.txt": TEXT,
    "de.jsonl": DOCUMENTS,
    "corpus/a.jsonl": DOCUMENTS,
    "web/2026/a.jsonl.gz": gzip.compress(DOCUMENTS),
    "novels/a.txt": TEXT,
    "plays/a.jsonl": json_lines({"body": line} for line in LINES),
    "reviews.csv": b"stars,body\n5,Good\n",
    "shards/train_0.bin": IDS,
    "shards/val.bin": IDS[:2000],
    "chats.jsonl": CHATS,
    "held-out.jsonl": CHATS,
    "oasst1-chat.jsonl": CHATS,
    "hellaswag_val.jsonl": (REFERENCE / "cases/hellaswag/items.jsonl").read_bytes(),
    "ARC-Easy-Test.jsonl": json_lines([{"question": "2?", "choices": ["1", "2"], "answer": "B"}]),
    "train.jsonl": SUMS,
    "test.jsonl": json_lines([{"question": "9 and 1?", "answer": "#### 10"}]),
}
CARD = b"""---
configs:
- config_name: everyday-conversations
  data_files: [{split: train, path: data/train.jsonl}]
---
"""
DATASETS = {
    "OWNER/NAME": {"train.jsonl": DOCUMENTS},
    "HuggingFaceTB/smoltalk": {"README.md": CARD, "data/train.jsonl": CHATS},
}


def write_files(files, folder):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def make_models(folder):
    """The files of each model, by its hub id."""
    write_files({"book.txt": TEXT}, folder)
    keys = ["data.train=book.txt", *SMALL, "train.steps=1", "model.num_hidden_layers=3"]
    keys += ["model.max_position_embeddings=1024"]
    models = {}
    for family, names in FAMILIES.items():
        ingot("train", *keys, f"model.arch={family}", f"out={family}", cwd=folder)
        files = {path.name: path.read_bytes() for path in (folder / family / "model").iterdir()}
        models |= dict.fromkeys(names, files)
    return models


def parquet_of_documents():
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"text": LINES}), sink)
    return sink.getvalue().to_pybytes()


def stock(hub, models):
    """The hub also stands in for SITE."""
    for name, files in models.items():
        hub.push("models", name, files)
    for name, files in DATASETS.items():
        hub.push("datasets", name, files)
    shard = {"sample/10BT/0.parquet": parquet_of_documents()}
    hub.push("datasets", "HuggingFaceFW/fineweb-edu", shard)
    hub.serve("/corpus.jsonl.gz", gzip.compress(DOCUMENTS))
