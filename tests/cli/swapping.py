"""Small models, tokenizers and files of vectors for the tests of swap-tokenizer."""

import json
import struct
from pathlib import Path

import numpy as np
import torch
from harness import REFERENCE, ingot, refusal
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CASES = REFERENCE / "cases"
BYTE_LEVEL = CASES / "swap-index/model"
EMBEDDING = "model.embed_tokens.weight"
HEAD = "lm_head.weight"


def word_tokenizer(folder, words, special=(), decoder=None, **roles):
    """Splits at white space. As in SentencePiece, a spelling stands for its own bytes."""
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, words[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.decoder = decoder or decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    tokenizer.add_special_tokens(list(special))
    Path(folder).mkdir(exist_ok=True)
    tokenizer.save(f"{folder}/tokenizer.json")
    named = {f"{role}_token": token for role, token in roles.items()}
    Path(folder, "tokenizer_config.json").write_text(json.dumps(named))
    return folder


def word_model(words, width=8, **tokenizer):
    """Only the two matrices, in `model/`, of a scale and a mean that differ by column."""
    word_tokenizer("model", words, **tokenizer)
    generator = torch.Generator().manual_seed(0)
    column = torch.arange(1.0, width + 1)
    tensors = {
        name: torch.randn(len(words), width, generator=generator) * column + column
        for name in (EMBEDDING, HEAD)
    }
    save_file(tensors, "model/model.safetensors")
    Path("model/config.json").write_text('{"tie_word_embeddings": false}')
    return tensors


def command(model, target, init, *keys, out="out"):
    return ["swap-tokenizer", model, "--tokenizer", target, "--init", init, "--out", out, *keys]


def swap(*args, out="out"):
    """The new tensors."""
    ingot(*command(*args, out=out))
    return load_file(f"{out}/model.safetensors")


def refused(*args):
    message = refusal(*command(*args))
    assert not list(Path().glob("out*"))
    return message


def origins(new, old):
    """For each new row, the old one that it copies, or None."""
    rows = {row.numpy().tobytes(): index for index, row in enumerate(old[EMBEDDING])}
    return [rows.get(row.numpy().tobytes()) for row in new[EMBEDDING]]


def write_vec(path, words, vectors):
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True)]
    text = "\n".join([f"{len(words)} {len(vectors[0])}", *lines, ""])
    Path(path).write_text(text, encoding="utf-8")
    return path


def read_vec(path):
    rows = [line.split(" ") for line in Path(path).read_text(encoding="utf-8").splitlines()[1:]]
    return {word: np.array(numbers, dtype=float) for word, *numbers in rows}


def as_quantised(content):
    """A .bin with the flag of a .ftz."""
    (entries,) = struct.unpack_from("<i", content, 64)
    offset = 92
    for _ in range(entries):
        offset = content.index(b"\0", offset) + 10
    return content[:offset] + b"\1" + content[offset + 1 :]
