"""Seeded tokenizer.json files and texts, made of the parts that the C++ tests use too."""

import json

import tokenizers
from harness import ROOT

PARTS = json.loads((ROOT / "tests/unit/text/components.json").read_text(encoding="utf-8"))


def random_text(rng, longest=40):
    return "".join(rng.choices(PARTS["fragments"], k=rng.randint(1, longest)))


def sequence(field, steps):
    return {"type": "Sequence", field: steps} if steps else None


def sample_words(rng, definition):
    """What the model of this pipeline would be given."""
    empty = {"type": "BPE", "vocab": {}, "merges": []}
    front = tokenizers.Tokenizer.from_str(json.dumps(definition | {"model": empty}))
    text = random_text(rng) + "".join(rng.choices(PARTS["fragments"], k=300))
    if front.normalizer:
        text = front.normalizer.normalize_str(text)
    if not front.pre_tokenizer:
        return [text]
    return [word for word, _ in front.pre_tokenizer.pre_tokenize_str(text)] or ["a"]


def random_part(rng, words, longest):
    word = rng.choice(words)
    start = rng.randrange(len(word))
    return word[start : start + rng.randint(1, longest)]


def numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def fallback_tokens(rng):
    return [f"<0x{byte:02X}>" for byte in range(rng.choice([0, 0xE0, 256, 256]))]


def bpe(rng, words):
    prefix, suffix = rng.choice([("", "")] * 4 + [("##", ""), ("", "</w>")])
    lacking = rng.choice(["", "ß😀文"])
    rows = [
        [
            prefix * (at > 0) + letter + suffix * (at == len(word) - 1)
            for at, letter in enumerate(word)
        ]
        for word in ("".join(c for c in word if c not in lacking) for word in words)
    ]
    fallback = fallback_tokens(rng)
    tokens = ["<unk>", *fallback, *(symbol for row in rows for symbol in row)]
    merges = []
    for row in rng.choices(rows, k=80):
        if len(row) > 1:
            at = rng.randrange(len(row) - 1)
            merges.append(row[at : at + 2])
            row[at : at + 2] = [row[at] + row[at + 1][len(prefix) :]]
            tokens.append(row[at])
    if rng.random() < 0.3:
        rng.shuffle(merges)
    return {
        "type": "BPE",
        "vocab": numbered(tokens + rng.choices(words, k=5)),
        "merges": merges,
        "unk_token": rng.choice([None, "<unk>", "<unk>"]),
        "fuse_unk": rng.random() < 0.5,
        "byte_fallback": bool(fallback),
        "ignore_merges": rng.random() < 0.3,
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
    }


def unigram(rng, words):
    fallback = fallback_tokens(rng)
    tokens = numbered(["<unk>", *fallback, *(random_part(rng, words, 3) for _ in range(200))])
    vocab = [[token, -rng.uniform(1, 9)] for token in tokens]
    return {"type": "Unigram", "vocab": vocab, "unk_id": 0, "byte_fallback": bool(fallback)}


def word_piece(rng, words):
    parts = [rng.choice(["", "##"]) + random_part(rng, words, 2) for _ in range(400)]
    return {
        "type": "WordPiece",
        "vocab": numbered(["<unk>", *parts]),
        "unk_token": "<unk>",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 12,
    }


def word_level(_rng, words):
    return {"type": "WordLevel", "vocab": numbered(["<unk>", *words]), "unk_token": "<unk>"}


def added_token(rng, content):
    flags = {name: rng.random() < 0.2 for name in ["single_word", "lstrip", "rstrip"]}
    if content.isspace():  # the library panics when such a token lies in stripped white space
        flags["lstrip"] = False
    return {
        "id": 0,
        "content": content,
        "normalized": rng.random() < 0.4 and not content.isspace(),
        "special": False,
    } | flags


def random_definition(rng, family=None):
    """With the normalizers and pre-tokenizers of `family`, or any."""
    steps = family or {
        "normalizers": rng.sample(PARTS["normalizers"], rng.randint(0, 3)),
        "pretokenizers": rng.sample(PARTS["pretokenizers"], rng.randint(0, 2))
        + rng.sample(PARTS["byte_levels"], rng.random() < 0.3),
    }
    definition = {
        "normalizer": sequence("normalizers", steps["normalizers"]),
        "pre_tokenizer": sequence("pretokenizers", steps["pretokenizers"]),
        "decoder": sequence("decoders", rng.choice(PARTS["decoders"])),
    }
    model = bpe if family else rng.choice([bpe, bpe, bpe, unigram, unigram, word_piece, word_level])
    return definition | {
        "model": model(rng, sample_words(rng, definition)),
        "added_tokens": [added_token(rng, content) for content in rng.sample(PARTS["added"], 3)],
    }
