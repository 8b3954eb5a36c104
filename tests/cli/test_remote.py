"""Training on remote data, with a network and without."""

import json
from pathlib import Path
from urllib.parse import unquote

import pytest
from harness import SMALL, ingot, metrics, refusal, weights
from mock_hub import cut

SHARDS = "data.train=hf://datasets/acme/corpus/data/**/*.jsonl"


def rows(name):
    texts = (f"line {number} of {name}" for number in range(100))
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def files(*paths):
    return {path: rows(path) for path in paths}


def save(folder, contents):
    for name, content in contents.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def downloaded(hub, repository):
    requests = hub.asked(f"{repository}/resolve/")
    paths = {unquote(request.target).split("/resolve/")[1].split("/", 1)[1] for request in requests}
    return paths - {"README.md"}


@pytest.fixture
def corpus(hub):
    """The commit of the repository that SHARDS names."""
    contents = files("data/a.jsonl", "data/2024/b c.jsonl", "data/2024/01/d.jsonl", "other.jsonl")
    save("copy", contents)
    return hub.push("datasets", "acme/corpus", contents)


def test_a_glob_on_the_hub_trains_as_its_local_copy_does(hub, corpus):
    ingot("train", *SMALL, SHARDS, "out=remote")
    ingot("train", *SMALL, "data.train=copy/data", "out=local")
    assert weights("remote") == weights("local")
    assert hub.asked("cursor="), "the listing has several pages"
    assert "other.jsonl" not in downloaded(hub, "acme/corpus")


def test_a_run_keeps_its_commit_when_the_branch_moves(hub, corpus):
    ingot("train", *SMALL, SHARDS, "out=whole")
    ingot("train", *SMALL, SHARDS, "out=run", "train.stop_at=5", status=75)
    assert f"acme/corpus@{corpus}" in Path("run/config.yaml").read_text()
    hub.push("datasets", "acme/corpus", files("data/new.jsonl"))
    ingot("train", *SMALL, SHARDS, "out=run")
    assert weights("run") == weights("whole")


def test_what_fetch_got_trains_without_a_network(hub, corpus, cache, monkeypatch):
    command = [*SMALL, SHARDS, f"data.valid={hub.serve('/valid.jsonl', rows('valid'))}"]
    ingot("fetch", *command)
    monkeypatch.setenv("INGOT_CACHE", str(cache.rename("carried")))
    asked = len(hub.requests)
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        ingot("train", *command, "out=offline")
        assert "ingot fetch" in refusal("train", *SMALL, "data.train=hf://datasets/acme/corpus")
    assert len(hub.requests) == asked

    hub.close()
    assert "cached listing is used" in ingot("train", *command, "out=unplugged").stderr
    assert metrics("unplugged", "loss") == metrics("offline", "loss")


def test_credentials_are_never_shown_or_stored_and_a_run_resumes_without_them(
    hub, corpus, cache, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    url = hub.cdn.serve("/b.jsonl", rows("b")).replace("://", "://me:secret@")
    hub.cdn.fail("/b.jsonl?", cut(10))
    hub.cdn.fail("other.jsonl", cut(10))
    command = ["train", *SMALL, "data.valid=hf://datasets/acme/corpus/other.jsonl", "out=run"]
    runs = [
        ingot(*command, f"data.train={url}?signature=secret", "train.stop_at=4", status=75),
        ingot(*command, f"data.train={url}?signature=new-secret", "train.stop_at=8", status=75),
        ingot("train", "run/config.yaml", "train.stop_at=null"),
        ingot("plan", f"data.train={url}?signature=secret", "--json"),
        ingot("plan", f"data.train={url}.missing?signature=secret", status=2),
        ingot("plan", f"data.trian={url}?signature=secret", status=2),
        ingot("plan", f"data.train=[{url}?signature=secret", status=2),
        ingot("plan", f"{url}?signature=secret", status=2),
    ]
    assert metrics("run", "step") == list(range(1, 13))
    assert hub.cdn.asked("/b.jsonl?")[0].headers["Authorization"].startswith("Basic ")
    for done in runs:
        assert "secret" not in done.stdout + done.stderr
    for file in [*Path("run").rglob("*"), *cache.rglob("*")]:
        assert "secret" not in file.name
        assert file.is_dir() or b"secret" not in file.read_bytes(), file


CARD = b"""---
configs:
- config_name: en
  default: true
  data_files:
  - {split: train, path: [en/a-*, extra/**]}
  - {split: test, path: en/b-0.jsonl}
- {config_name: de, data_dir: de}
---
"""
CARDED = files(
    "en/a-0.jsonl", "en/b-0.jsonl", "extra/x/y.jsonl", "de/train.jsonl", "de/dev.jsonl"
) | {"README.md": CARD}
LAYOUTS = [
    (CARDED, None, "train"),
    (CARDED, "en", "test"),
    (CARDED, "de", "validation"),
    (
        files("data/train_sft-00000-of-00001.jsonl", "data/test-00000-of-00001.jsonl"),
        None,
        "train_sft",
    ),
    (files("train/a.jsonl", "x/my-training/test.jsonl", "test/train.jsonl"), None, "train"),
    (files("a_val.jsonl", "dev2.jsonl", "interval.jsonl", "train.jsonl"), None, "validation"),
    (
        files("a.jsonl", "b/c.json", ".d/e.jsonl", "config.json", "notes.txt", "run.py"),
        None,
        "train",
    ),
]


def test_a_dataset_by_name_has_the_files_that_the_datasets_library_reads(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    from datasets import load_dataset_builder

    monkeypatch.delenv("HF_HUB_OFFLINE")
    sources, wanted = [], []
    for number, (contents, config, split) in enumerate(LAYOUTS):
        name = f"acme/set-{number}"
        hub.push("datasets", name, contents)
        sources.append({"dataset": name, "config": config, "split": split})
        save(name, contents)
        found = load_dataset_builder(name, config, cache_dir="library").config.data_files[split]
        wanted.append({str(Path(file).relative_to(Path(name).resolve())) for file in found})
    ingot("fetch", *SMALL, f"data.train={json.dumps(sources)}")
    assert [downloaded(hub, source["dataset"]) for source in sources] == wanted


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{dataset: acme/corpus, config: fr}", "one of en, de"),
        ("{dataset: acme/corpus, split: trian}", "train is nearest"),
        ("hf://datasets/acme/corpus/fr/*.jsonl", "no file of the repository matches"),
    ],
)
def test_what_a_dataset_lacks_is_refused(hub, source, message):
    hub.push("datasets", "acme/corpus", CARDED)
    assert message in refusal("plan", f"data.train={source}")
