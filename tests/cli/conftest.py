import os
import random

import pytest

pytest.register_assert_rewrite("harness")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: trains for minutes; runs in CI, or with `-m slow`")


def pytest_runtest_setup(item):
    wanted = os.environ.get("CI") or "slow" in item.config.option.markexpr
    if item.get_closest_marker("slow") and not wanted:
        pytest.skip("slow: runs in CI, or with `-m slow`")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def book(tmp_path):
    """About 20 kB of text with a simple grammar."""
    choose = random.Random(0).choice
    who = ["the cat", "a dog", "the king", "Jürgen"]
    lines = [
        f"{choose(who)} {choose(['sees', 'greets', 'fears'])} {choose(who)}.\n" for _ in range(850)
    ]
    path = tmp_path / "book.txt"
    path.write_text("".join(lines), encoding="utf-8")
    return path
