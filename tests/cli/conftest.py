import os
import random
import tempfile

import pytest
from mock_hub import MockHub

pytest.register_assert_rewrite("harness", "jobs", "models", "ranks")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: trains for minutes; runs in CI, or with `-m slow`")
    # Where transformers copies a model's own code. It reads the variable once, on import.
    modules = tempfile.TemporaryDirectory()
    config.add_cleanup(modules.cleanup)
    os.environ["HF_MODULES_CACHE"] = modules.name
    # The threads of a tiny model mostly wait, and CI has other uses for their cores. This also
    # reaches the torch of this process, which is yet to be imported.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    # Most of a test's time goes to starting ingot, and huge pages shorten that by a fifth.
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"


def pytest_runtest_setup(item):
    wanted = os.environ.get("CI") or "slow" in item.config.option.markexpr
    if item.get_closest_marker("slow") and not wanted:
        pytest.skip("slow: runs in CI, or with `-m slow`")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def away_from_the_user(tmp_path_factory):
    """No test has the user's cache or token, and its hub is an empty one on this machine."""
    with pytest.MonkeyPatch.context() as patch, MockHub() as empty:
        for name in ("TOKEN", "TOKEN_PATH", "HUB_OFFLINE", "HUB_DOWNLOAD_TIMEOUT", "HUB_CACHE"):
            patch.delenv(f"HF_{name}", raising=False)
        patch.delenv("HUGGINGFACE_HUB_CACHE", raising=False)
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("huggingface")))
        patch.setenv("INGOT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_ENDPOINT", empty.url)
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("INGOT_CACHE", str(folder))
    monkeypatch.setenv("HF_HOME", str(folder / "huggingface"))
    return folder


@pytest.fixture
def hub(monkeypatch):
    """The hub that commands see. It sends downloads of large files on to `hub.cdn`."""
    with MockHub() as cdn, MockHub(cdn) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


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
