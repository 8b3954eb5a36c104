"""ingot's ids beside those of the libraries, and `tokenizer-train`."""

import json
import random
import shutil
from pathlib import Path

import pytest
import sentencepiece
from harness import SMALL, ingot, refusal, shared
from random_tokenizers import PARTS, random_definition, random_text
from tokenizers import Tokenizer
from transformers import AutoTokenizer


def our_ids(tokenizer, texts):
    Path("texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    printed = ingot("tokenize", "--tokenizer", tokenizer, "texts.jsonl").stdout
    return [json.loads(line) for line in printed.splitlines()]


def texts_of(rng):
    """None is blank, which a data file would not count as a document."""
    texts = [random_text(rng) for _ in range(300)] + [random_text(rng, 3000) for _ in range(3)]
    return [text for text in texts if text.strip()]


def assert_ids_are_the_librarys(path, texts):
    library = Tokenizer.from_file(str(path))
    library.no_truncation()
    library.no_padding()
    for text, ids in zip(texts, our_ids(path, texts), strict=True):
        assert ids == library.encode(text, add_special_tokens=False).ids, repr(text)


@pytest.mark.parametrize("family", PARTS["families"], ids=lambda family: family["name"])
def test_the_pipelines_of_known_models_agree_with_the_library(family):
    rng = random.Random(family["name"])
    Path("tokenizer.json").write_text(json.dumps(random_definition(rng, family)))
    assert_ids_are_the_librarys("tokenizer.json", texts_of(rng))


@pytest.mark.parametrize("seed", range(16))
def test_random_pipelines_agree_with_the_library(seed):
    rng = random.Random(seed)
    Path("tokenizer.json").write_text(json.dumps(random_definition(rng)))
    assert_ids_are_the_librarys("tokenizer.json", texts_of(rng))


@pytest.mark.parametrize(
    "name", ["gpt2", "olmo2", "smollm2", "tinyllama", "german-sp-bpe", "t5-unigram"]
)
def test_published_tokenizers_agree_with_the_library(name):
    path = shared(f"data/tokenizers/{name}/tokenizer.json")
    assert_ids_are_the_librarys(path, texts_of(random.Random(name)))


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_a_lone_sentencepiece_model_trains_and_travels(model_type, book):
    sentencepiece.SentencePieceTrainer.train(
        input=book,
        model_prefix="own",
        vocab_size=290,
        model_type=model_type,
        byte_fallback=True,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    library = sentencepiece.SentencePieceProcessor("own.model")
    ingot("train", f"data.train={book}", "tokenizer=own.model", "out=run", *SMALL)
    Path("own.model").unlink()
    plain = book.read_text(encoding="utf-8")
    texts = [*texts_of(random.Random(0)), plain]
    assert our_ids("run/model", texts) == library.encode(texts)
    loaded = AutoTokenizer.from_pretrained("run/model")
    assert loaded(plain).input_ids == library.encode(plain, add_bos=True)


def test_of_two_files_the_json_is_trained_with_and_saved(book):
    folder = shared("data/tokenizers/german-sp-bpe")
    texts = ["½ a\nb"]
    from_json = (
        Tokenizer.from_file(str(folder / "tokenizer.json"))
        .encode(texts[0], add_special_tokens=False)
        .ids
    )
    from_model = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model")).encode(texts)
    assert [from_json] != from_model
    ingot("train", f"data.train={book}", f"tokenizer={folder}", "out=run", *SMALL, "train.steps=1")
    assert our_ids("run/model", texts) == [from_json]
    assert not Path("run/model/tokenizer.model").exists()
    shutil.copyfile(folder / "tokenizer.model", "tokenizer.model")
    assert our_ids(".", texts) == from_model


def test_a_learnt_tokenizer_loads_in_the_libraries(book):
    chat = [{"role": "user", "content": "zebra " * 999}, {"role": "assistant", "content": "yes"}]
    Path("chat.jsonl").write_text(json.dumps({"messages": chat}) + "\n")
    ingot(
        "tokenizer-train",
        "--vocab",
        290,
        "--out",
        "own",
        "--special",
        "<|im_end|>",
        book,
        "chat.jsonl",
    )
    loaded = AutoTokenizer.from_pretrained("own")
    assert len(loaded) == 290
    assert loaded.eos_token == "<|endoftext|>"
    assert loaded(" zebra<|im_end|>").input_ids == [loaded.vocab["Ġzebra"], 289]
    texts = texts_of(random.Random(0))
    assert_ids_are_the_librarys("own/tokenizer.json", texts)
    assert [loaded.decode(loaded(text).input_ids) for text in texts] == texts


def test_learning_says_when_the_text_runs_out_and_replaces_nothing(book):
    assert "of the 5000" in ingot("tokenizer-train", "--vocab", 5000, "--out", "own", book).stderr
    before = Path("own/tokenizer.json").read_bytes()
    assert "--out" in refusal("tokenizer-train", "--vocab", 300, "--out", "own", book)
    assert Path("own/tokenizer.json").read_bytes() == before
    tiny = ["--vocab", 257, "--out", "new", "--special", "<|im_end|>"]
    assert "at least 258" in refusal("tokenizer-train", *tiny, book)
    assert not Path("new").exists()
