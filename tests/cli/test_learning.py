"""Whole runs on real text reach their figures. CI runs these beside the other tests."""

import json
from pathlib import Path

import pytest
from harness import ROOT, ingot, shared

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def with_a_users_threads(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY")


def bits_per_byte(text):
    Path("unseen.txt").write_bytes(text)
    return json.loads(ingot("eval", "run", "--data", "unseen.txt").stdout)["bits_per_byte"]


def test_the_defaults_learn_german():
    text = shared("data/german-novels.txt").read_bytes()
    cut = text.index(b"\n", 300_000)
    Path("german.txt").write_bytes(text[:cut])
    ingot("train", "data.train=german.txt", "out=run")
    assert bits_per_byte(text[text.index(b"\n", 700_000) :]) < 3.5


def test_the_shakespeare_recipe_reaches_its_figure():
    path = shared("data/tinyshakespeare.txt")
    ingot("train", ROOT / "recipes/shakespeare.yaml", f"data.train={path}", "out=run")
    text = path.read_bytes()
    assert bits_per_byte(text[-(len(text) // 10) :]) <= 2.35
