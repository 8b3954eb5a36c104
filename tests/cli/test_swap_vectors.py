"""The vectors of FOCUS: read from fastText's files, or trained."""

import gzip
import json
import random
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import BINARY, ingot
from swapping import (
    CASES,
    as_quantised,
    command,
    read_vec,
    refused,
    swap,
    word_model,
    word_tokenizer,
    write_vec,
)

FILES = {"bin": CASES / "swap-focus/tokens.bin", "vec": CASES / "swap-focus-fuzzy/tokens.vec"}
TRAINING = ["focus.dim=16", "focus.epochs=20", "threads=1"]


def with_vectors(kind, name):
    folder = FILES[kind].parent
    return folder / "model", folder / "target", "focus", f"focus.vectors={name}"


def written(*args):
    shutil.rmtree("out", ignore_errors=True)
    swap(*args)
    return Path("out/model.safetensors").read_bytes()


@pytest.fixture
def topics():
    """A model that knows half of each topic's words, a tokenizer with all, and lines of either."""
    # Letters that no two words share, so that n-grams do not give the topic away.
    words = [[chr(0x4E00 + 2 * n + topic) for n in range(12)] for topic in range(2)]
    word_model(words[0][:6] + words[1][:6])
    word_tokenizer("new", [*words[0], *words[1], "rare"])
    choices = random.Random(0).choices
    lines = [" ".join(choices(words[n % 2], k=30)) for n in range(600)] + ["rare"] * 9
    Path("corpus.txt").write_text("\n".join(lines), encoding="utf-8")
    Path("corpus.jsonl").write_text("".join(json.dumps({"text": line}) + "\n" for line in lines))
    return words


def train(*keys, corpus="corpus.txt"):
    shutil.rmtree("out", ignore_errors=True)
    return ingot(*command("model", "new", "focus", f"focus.corpus={corpus}", *TRAINING, *keys))


def test_vectors_are_the_same_packed_with_crlf_or_from_a_server(hub):
    binary, text = (path.read_bytes() for path in FILES.values())
    Path("a.bin.gz").write_bytes(gzip.compress(binary))
    Path("a.vec.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n")))
    hub.push("models", "a/vectors", {"README.md": b"", "model.bin": binary})
    plain = written(*with_vectors("bin", FILES["bin"]))
    for name in ["a.bin.gz", hub.serve("/de.bin", binary), "a/vectors"]:
        assert written(*with_vectors("bin", name)) == plain
    assert written(*with_vectors("vec", "a.vec.gz")) == written(*with_vectors("vec", FILES["vec"]))


@pytest.mark.parametrize(
    ("kind", "damage", "words"),
    [
        ("bin", lambda content: content[:200], "cut short"),
        ("bin", lambda content: content[: len(content) // 2], "cut short"),
        ("bin", lambda content: content[:-1], "cut short"),
        ("bin", as_quantised, "quantised"),
        ("bin", lambda content: content[:8] + b"\xff" * 4 + content[12:], "damaged"),
        ("vec", lambda content: content[:-30], "numbers"),
        ("vec", lambda content: content[: content.index(b"\n", 900) + 1], "its first line says"),
        ("vec", lambda content: content.split(b"\n", 1)[1], "COUNT DIM"),
        ("vec", lambda content: b"1 2\na nan 1\n", "not finite"),
    ],
)
def test_a_damaged_file_of_vectors_is_refused(kind, damage, words):
    Path("damaged").write_bytes(damage(FILES[kind].read_bytes()))
    message = refused(*with_vectors(kind, "damaged"))
    assert "damaged" in message.split("\n")[0]
    assert words in message


def test_vectors_of_other_words_leave_no_anchors():
    assert "no anchors" in refused(*with_vectors("vec", write_vec("a.vec", ["?x?"], [[1, 2]])))


def test_trained_vectors_have_the_neighbours_of_their_topic(topics):
    counts = json.loads(train("focus.vectors=kept/a.vec").stdout)
    assert [counts[kind] for kind in ("copied", "combined", "drawn")] == [12, 12, 1]
    vectors = read_vec("kept/a.vec")
    assert set(vectors) == {*topics[0], *topics[1], "</s>"}
    rows = np.array([vectors[word] / np.linalg.norm(vectors[word]) for t in topics for word in t])
    nearest = np.argsort(-rows @ rows.T)[:, :12]
    assert (nearest // 12 == np.arange(24)[:, None] // 12).all()

    train("focus.vectors=rows.vec", corpus="corpus.jsonl")
    assert Path("rows.vec").read_bytes() == Path("kept/a.vec").read_bytes()


@pytest.mark.parametrize("place", [[], ["focus.vectors=a.vec"]])
@pytest.mark.usefixtures("topics")
def test_vectors_are_trained_again_only_for_other_text_or_settings(place):
    def trains(*keys):
        return "Trained vectors" in train(*place, *keys).stderr

    assert [trains(), trains("swap.noise=0"), trains("focus.dim=8")] == [True, False, True]
    with Path("corpus.txt").open("a") as corpus:
        corpus.write(" rare")
    assert trains("focus.dim=8")


@pytest.mark.usefixtures("topics")
def test_training_replaces_no_file_of_the_user_and_needs_enough_text():
    Path("mine.vec").write_text("1 1\na 1\n")
    args = "model", "new", "focus", "focus.corpus=corpus.txt"
    assert "not trained by ingot" in refused(*args, "focus.vectors=mine.vec")
    assert Path("mine.vec").read_text() == "1 1\na 1\n"
    assert "focus.min_count" in refused(*args, "focus.min_count=1M")


@pytest.mark.parametrize("place", ["vecs/", "out/", "out/a.vec"])
@pytest.mark.usefixtures("topics")
def test_vectors_are_kept_in_a_new_folder_even_the_output(place):
    train(f"focus.vectors={place}")
    assert len(list(Path(place.split("/")[0]).glob("*.vec"))) == 1
    assert Path("out/model.safetensors").exists()


@pytest.mark.usefixtures("topics")
def test_the_file_of_ids_has_no_name_that_a_kill_could_leave(monkeypatch):
    scratch = Path("scratch").resolve()
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    args = command("model", "new", "focus", "focus.corpus=corpus.txt", "focus.epochs=1M")
    with subprocess.Popen([BINARY, *args, "threads=1"]) as process:
        try:
            while str(scratch) not in Path(f"/proc/{process.pid}/maps").read_text():
                assert process.poll() is None
                time.sleep(0.02)
        finally:
            process.kill()
    assert not list(scratch.iterdir())


def test_a_hub_model_is_downloaded_only_for_good_input(hub):
    model, *rest = with_vectors("bin", FILES["bin"])
    hub.push("models", "a/model", {path.name: path.read_bytes() for path in model.iterdir()})
    for key in ["focus.corpus=gone.txt", "focus.vectors=gone.vec"]:
        assert "gone." in refused("a/model", *rest[:2], key)
    assert not [asked for asked in hub.asked("model.safetensors") if asked.method == "GET"]
    assert written("a/model", *rest) == written(model, *rest)
