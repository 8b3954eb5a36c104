"""The methods of swap-tokenizer, and the folders that it reads and writes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import SMALL, ingot, refusal
from safetensors.torch import load_file, save_file
from swapping import (
    BYTE_LEVEL,
    CASES,
    EMBEDDING,
    HEAD,
    command,
    origins,
    refused,
    swap,
    word_model,
    word_tokenizer,
    write_vec,
)
from tokenizers import Tokenizer, decoders
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

FOCUS = CASES / "swap-focus"
TARGET = CASES / "swap-index/target"


def same_bits(a, b):
    return a.dtype == b.dtype and torch.equal(a.view(torch.uint8), b.view(torch.uint8))


def vocabulary(folder):
    return Tokenizer.from_file(f"{folder}/tokenizer.json").get_vocab()


def load(folder):
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    return model


@pytest.mark.parametrize(
    ("init", "dtype"),
    [("focus", torch.float32), ("script", torch.bfloat16), ("index", torch.float16)],
)
def test_a_swap_to_the_same_tokenizer_changes_no_bit(init, dtype):
    shutil.copytree(FOCUS / "model", "model")
    old = {name: value.to(dtype) for name, value in load_file("model/model.safetensors").items()}
    old[HEAD][7, 0] = -0.0
    save_file(old, "model/model.safetensors")
    new = swap("model", "model", init, f"focus.vectors={FOCUS}/tokens.bin")
    assert new.keys() == old.keys()
    assert all(same_bits(new[name], old[name]) for name in old)


def test_a_permuted_tokenizer_permutes_the_logits():
    definition = json.loads((BYTE_LEVEL / "tokenizer.json").read_text(encoding="utf-8"))
    vocab = definition["model"]["vocab"]
    order = torch.randperm(len(vocabulary(BYTE_LEVEL)), generator=torch.Generator().manual_seed(0))
    for token in definition["added_tokens"]:
        vocab[token["content"]] = token["id"]
        token["id"] = int(order[token["id"]])
    definition["model"]["vocab"] = {token: int(order[old]) for token, old in vocab.items()}
    Path("permuted.json").write_text(json.dumps(definition))
    swap(BYTE_LEVEL, "permuted.json", "script")
    ids = torch.arange(40)[None]
    logits = load("out")(order[ids]).logits[..., order]
    torch.testing.assert_close(logits, load(BYTE_LEVEL)(ids).logits[..., : len(order)])


def test_bytes_and_the_end_token_find_their_counterparts_across_families():
    pieces = ["<unk>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "A", "▁"]
    old = word_model(pieces, special=pieces[:2], eos="</s>", unk="<unk>")
    there = origins(swap("model", "bytes", "script", out="there"), old)
    plain = {ord("A"): 258, ord(" "): 259}
    assert there == [plain.get(byte, 2 + byte) for byte in range(256)] + [1]
    back = origins(swap("there", "model", "script"), load_file("there/model.safetensors"))
    assert back == [None, 256, *range(256), ord("A"), ord(" ")]


def test_special_tokens_match_only_special_ones_and_else_their_role():
    old = word_model(["a", "<x>", "<e>", "<b>"], special=["<e>", "<b>"], eos="<e>", bos="<b>")
    words = ["<x>", "<b>", "[E]", "[P]", "<e>"]
    word_tokenizer("new", words, special=words[:4], eos="[E]", pad="[P]")
    Path("model/generation_config.json").write_text(
        '{"eos_token_id": [2, 3], "suppress_tokens": [1], "top_k": 5}'
    )
    assert origins(swap("model", "new", "script"), old) == [None, 3, 2, None, None]
    ids = {"bos_token_id": None, "eos_token_id": 2, "pad_token_id": 3}
    assert json.loads(Path("out/generation_config.json").read_text()) == ids | {"top_k": 5}
    config = json.loads(Path("out/config.json").read_text())
    assert config == ids | {"vocab_size": 5, "tie_word_embeddings": False}


def test_word_pieces_gain_a_space_unless_they_go_on_a_word():
    old = word_model(["a", "▁a", ".", "▁."])
    word_tokenizer("new", ["a", "##a", ".", "##."], decoder=decoders.WordPiece())
    assert origins(swap("model", "new", "script"), old) == [1, 0, 3, 2]


def test_script_draws_from_the_tokens_of_a_class():
    old = word_model(["ab", "cd", "▁ab", "▁cd", "жз", "ий", "12", "!?", "ᚠ", "<0x41>"])[EMBEDDING]
    word_tokenizer("new", ["x", "▁x", "xыы", "ыx", "7x", "ᚢ", "ก", "<0x42>"])
    new = swap("model", "new", "script", "swap.noise=0")[EMBEDDING]
    pairs = [old[first : first + 2].mean(0) for first in (0, 2, 4, 4, 6)]
    torch.testing.assert_close(new, torch.stack(pairs + [old.mean(0)] * 3))


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ("[exact]", [0, None, None, None, None, None]),
        ("[exact,symbols]", [0, None, None, 5, 6, None]),
        ("[fuzzy]", [0, 2, 3, 5, 6, 7]),
    ],
)
def test_focus_matches_symbols_and_folded_forms(match, expected):
    old = word_model(["a", "▁Öl", "öl", "▁ΟΔΟΣ", "▁Οδος", "▁½", "▁-!", "▁«"])
    word_tokenizer("new", ["a", "ÖL", "οδος", "½", "-!", "«"])
    vectors = write_vec("a.vec", ["a"], [[1, 0]])
    new = swap("model", "new", "focus", f"focus.vectors={vectors}", f"focus.match={match}")
    assert origins(new, old) == expected


def test_focus_weighs_anchors_by_the_sparsemax_of_their_cosines():
    old = word_model(["a", "b", "c"])
    word_tokenizer("new", ["c", "b", "a", "x", "zero", "unlisted"])
    vectors = [[-3, 0], [0, 2], [1, 0], [8, 6], [0, 0]]
    write_vec("a.vec", ["c", "b", "a", "x", "zero"], vectors)
    done = ingot(*command("model", "new", "focus", "focus.vectors=a.vec", "swap.pad_to=4"))
    counts = {"tokens": 6, "vocab_size": 8, "copied": 3, "combined": 1, "drawn": 2}
    assert json.loads(done.stdout) == counts
    for name, new in load_file("out/model.safetensors").items():
        # The cosines are 0.8, 0.6 and -0.8, so the threshold is 0.2.
        torch.testing.assert_close(new[3], 0.6 * old[name][0] + 0.4 * old[name][1])
        torch.testing.assert_close(new[6:], new[:6].mean(0).expand(2, -1))


def test_wechsel_recovers_a_rotation_and_the_lower_id_wins_a_tie():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(30, 6))
    english, german = ([f"{letter}{n}" for n in range(30)] for letter in "ed")
    old = word_model(english + [f"▁{word}" for word in english] + ["<0x0A>"])
    word_tokenizer("new", [*german[::-1], "<0x0A>", "unlisted"])
    write_vec("en.vec", english, vectors)
    write_vec("de.vec", german, vectors @ np.linalg.qr(random.normal(size=(6, 6)))[0])
    lines = [f" E{n}{' \t'[n % 2]}d{n}\r\n\r\n" for n in range(10)]
    Path("pairs.txt").write_text("".join(lines), encoding="utf-16", newline="")
    keys = ["wechsel.source_vectors=en.vec", "wechsel.target_vectors=de.vec"]
    keys += ["wechsel.dictionary=pairs.txt", "wechsel.neighbors=1"]
    assert origins(swap("model", "new", "wechsel", *keys, out="swapped"), old) == [
        *range(29, -1, -1),
        60,
        None,
    ]

    Path("pairs.txt").write_text("e0 d0\n" * 9)
    assert "1 of its pairs" in refused("model", "new", "wechsel", *keys)
    Path("pairs.txt").write_text("e0 d0\ne1 d1 d2\n")
    assert "pairs.txt:2" in refused("model", "new", "wechsel", *keys)
    write_vec("de.vec", german, vectors[:, :5])
    assert "5 dimensions" in refused("model", "new", "wechsel", *keys[:2])


@pytest.mark.parametrize("init", ["mean", "random"])
def test_drawn_rows_have_the_stated_moments(init):
    old = word_model(["a", "b", "c", "d"])
    count = 4000
    word_tokenizer("new", [f"w{n}" for n in range(count)])
    new = swap("model", "new", init, "swap.noise=0.5")
    scores = []
    for name, rows in old.items():
        mean, deviation = (rows.mean(0), rows.std(0)) if init == "mean" else (0, 0.02)
        scores.append((new[name] - mean) / (0.5 * deviation))
    scores = torch.cat(scores, dim=1)
    assert scores.mean(0).abs().max() < 4 / count**0.5
    assert (scores.T.cov() - torch.eye(16)).abs().max() < 6 / count**0.5


def test_the_result_follows_the_seed_and_not_the_threads():
    def written(*keys):
        shutil.rmtree("out", ignore_errors=True)
        swap(FOCUS / "model", FOCUS / "target", "focus", f"focus.vectors={FOCUS}/tokens.bin", *keys)
        return Path("out/model.safetensors").read_bytes()

    assert written("threads=1") == written("threads=3") != written("seed=1")


@pytest.mark.parametrize("layout", ["sharded", "bare", "stored twice", "head only"])
def test_a_tied_gpt2_stays_tied_however_it_is_stored(layout):
    size = len(vocabulary(BYTE_LEVEL))
    config = GPT2Config(vocab_size=size, n_positions=size, n_embd=16, n_layer=1, n_head=2)
    config.bos_token_id = config.eos_token_id = 0
    model = GPT2LMHeadModel(config)
    model.save_pretrained("model", max_shard_size="30KB" if layout == "sharded" else "1GB")
    old = {name: value.clone() for name, value in model.state_dict().items()}
    if layout == "bare":
        del old[HEAD]
        old = {name.removeprefix("transformer."): value for name, value in old.items()}
        old["h.0.attn.bias"] = torch.ones(1, 1, 4, 4, dtype=torch.bool)
    elif layout == "head only":
        del old["transformer.wte.weight"]
    if layout != "sharded":
        save_file(old, "model/model.safetensors", {"format": "pt"})
    new = swap("model", TARGET, "mean", f"tokenizer={BYTE_LEVEL}")
    changed = [name for name in new if not same_bits(new[name], old[name])]
    assert changed in (["transformer.wte.weight"], ["wte.weight"], [HEAD])
    swapped = AutoModelForCausalLM.from_pretrained("out")
    assert swapped.lm_head.weight is swapped.transformer.wte.weight
    assert torch.equal(swapped.lm_head.weight, new[changed[0]])
    assert len(AutoTokenizer.from_pretrained("out")) == swapped.config.vocab_size


def test_an_output_bias_is_a_matrix_of_one_column():
    old = word_model(["a", "b"]) | {"lm_head.bias": torch.tensor([1.0, 5.0])}
    save_file(old, "model/model.safetensors")
    word_tokenizer("new", ["b", "a", "c"])
    assert swap("model", "new", "script", "swap.noise=0")["lm_head.bias"].tolist() == [5, 1, 3]


def test_tokens_that_the_model_has_no_rows_for_count_as_new():
    old = word_model(["a", "b"])
    word_tokenizer("model", ["a", "b", "c"])
    assert "only 2 of its tokenizer's 3" in ingot(*command("model", "model", "script")).stderr
    assert origins(load_file("out/model.safetensors"), old) == [0, 1, None]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("best", "focus, wechsel, script, mean, random or index"),
        ("focus", "focus.corpus"),
        ("focus focus.corpus=a.txt focus.level=word", "vectors of tokens, not of words"),
        ("focus focus.vectors=vectors/de.bin", "vectors/de.bin"),
        ("focus focus.corpus=missing.txt", "missing.txt"),
        ("wechsel wechsel.source_vectors=a.bin", "wechsel.target_vectors"),
        ("mean tokenizer=bytes", "learnt it as"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(arguments, words):
    assert words in refused(BYTE_LEVEL, TARGET, *arguments.split())


def test_a_bad_model_or_place_is_refused():
    old = word_model(["a", "b"])
    assert "not an empty folder" in refusal(*command("model", "bytes", "mean", out="model"))
    assert "cannot be made" in refusal(
        *command("model", "bytes", "mean", out="model/config.json/a")
    )
    save_file({EMBEDDING: old[EMBEDDING], HEAD: old[HEAD][:1]}, "model/model.safetensors")
    assert HEAD in refused("model", "bytes", "mean")
    save_file({EMBEDDING: old[EMBEDDING]}, "model/model.safetensors")
    assert f"no tensor {HEAD}" in refused("model", "bytes", "mean")
    Path("model/tokenizer.json").unlink()
    assert "tokenizer" in refused("model", "bytes", "mean")


def test_the_keys_of_another_method_are_warned_of():
    done = ingot(*command(BYTE_LEVEL, TARGET, "mean", "focus.corpus=a.txt"))
    assert "focus.corpus has no effect" in done.stderr


@pytest.mark.parametrize("arch", ["exoformer", "recurrent"])
def test_a_source_without_its_python_files_gets_them(arch, book):
    keys = [f"model.arch={arch}", "model.num_hidden_layers=auto", "train.steps=1"]
    ingot("train", f"data.train={book}", "data.valid=null", "out=run", *SMALL, *keys)
    code = {path: path.read_bytes() for path in Path("run/model").glob("*.py")}
    assert code
    for path in code:
        path.unlink()
    swap("run", "bytes", "mean")
    assert {path: Path("out", path.name).read_bytes() for path in code} == code
