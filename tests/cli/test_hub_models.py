"""Models on the hub, and the cache that ingot shares with the Python clients."""

import fcntl
import hashlib
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import BINARY, REFERENCE, TINY_LLAMA, TOKENS, ingot, refusal, shared, weights
from mock_hub import corrupt, cut
from safetensors.numpy import load_file, save

MODEL = "acme/tiny"
FOLDER = "models--acme--tiny"
RUN = [f"data.train={TOKENS}", "train.steps=2", "train.seq_len=16", "train.batch_size=2"]
RUN += ["log.peak_flops=1e9"]
CONFIG = {"config.json": (TINY_LLAMA / "config.json").read_bytes()}
WEIGHTS = (TINY_LLAMA / "model.safetensors").read_bytes()
WHOLE = CONFIG | {"model.safetensors": WEIGHTS}
BLOB = hashlib.sha256(WEIGHTS).hexdigest()

WITH_TOKENIZER = REFERENCE / "cases/swap-index/model"


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def fetching(source=MODEL):
    return ["fetch", *RUN, f"model.from={source}"]


def downloaded(hub):
    requests = [request for request in hub.asked("/resolve/") if request.method == "GET"]
    return {request.target.split("/", 5)[5] for request in requests}


def index_of(weight_map):
    return {"model.safetensors.index.json": json.dumps({"weight_map": weight_map}).encode()}


def python_client(script):
    """In a process of its own, since it reads the environment once."""
    command = [sys.executable, "-c", f"import huggingface_hub as hf\n{script}"]
    return subprocess.check_output(command, text=True).split()


@pytest.fixture
def commit(hub):
    return hub.push("models", MODEL, WHOLE)


@pytest.fixture
def store(cache):
    return cache / "huggingface/hub"


def test_a_model_is_downloaded_as_far_as_needed_and_then_serves_offline(hub, monkeypatch):
    tensors = list(load_file(TINY_LLAMA / "model.safetensors").items())
    shards = {f"parts/{part}.safetensors": dict(tensors[part::2]) for part in range(2)}
    small = CONFIG | {"raven_config_minimal.py": b"raise SystemExit", "modeling_a.py": b"1 / 0"}
    needed = small | {shard: save(shards[shard]) for shard in shards}
    needed |= index_of({name: shard for shard in shards for name in shards[shard]})
    others = dict.fromkeys(["other.safetensors", "pytorch_model.bin", "train.py"], b"?")
    hub.push("models", MODEL, needed | others, branch="refs/pr/2")
    source = f"{MODEL}@refs/pr/2"

    ingot("plan", *RUN, f"model.config={source}")
    assert downloaded(hub) == set(small)
    assert f"Downloading 2 files of {MODEL}" in ingot(*fetching(source)).stderr
    assert downloaded(hub) == set(needed)
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    ingot("train", *RUN, f"model.from={source}", "out=remote")
    ingot("train", *RUN, f"model.from={TINY_LLAMA}", "out=local")
    assert weights("remote") == weights("local")
    assert "HF_HUB_OFFLINE" in refusal(*fetching(MODEL))
    assert not hub.requests


def test_the_python_client_reads_what_ingot_downloaded(hub, commit, store):
    ingot(*fetching())
    hub.requests.clear()
    offline, online, files, faults = python_client(
        f"print(hf.snapshot_download('{MODEL}', local_files_only=True))\n"
        f"print(hf.snapshot_download('{MODEL}'))\n"
        "scan = hf.scan_cache_dir(); print(next(iter(scan.repos)).nb_files, len(scan.warnings))"
    )
    assert Path(offline) == Path(online) == store / FOLDER / "snapshots" / commit
    assert (files, faults) == ("2", "0")
    assert (Path(offline) / "model.safetensors").readlink() == Path("../../blobs", BLOB)
    assert not downloaded(hub)


def test_ingot_reads_what_the_python_client_downloaded(hub, commit, store, monkeypatch):
    python_client(f"hf.snapshot_download('{MODEL}')")
    hub.requests.clear()
    ingot(*fetching(f"{MODEL}@{commit}"))
    assert not hub.requests
    ingot(*fetching())
    assert len(hub.requests) == 1

    # As older clients leave it, and copied to another place.
    shutil.rmtree(store / FOLDER / "trees")
    monkeypatch.setenv("HF_HUB_CACHE", str(shutil.move(store, Path("moved").absolute())))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    ingot(*fetching())
    Path("moved", FOLDER, "blobs", BLOB).unlink()
    assert "its model.safetensors is not in the cache" in refusal(*fetching())


@pytest.mark.parametrize(
    ("variable", "value", "place"),
    [
        ("HF_HOME", "~/hf", "hf/hub"),
        ("HF_HUB_CACHE", "c", "c"),
        ("HF_HOME", "", ".cache/huggingface/hub"),
    ],
)
def test_the_cache_is_where_the_python_clients_have_it(commit, monkeypatch, variable, value, place):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv(variable, value)
    ingot(*fetching())
    assert Path(place, FOLDER, "refs/main").read_text() == commit


def test_a_new_commit_downloads_only_what_changed_and_the_old_one_stays(hub, commit, store):
    ingot(*fetching())
    newer = hub.push("models", MODEL, WHOLE | {"config.json": CONFIG["config.json"] + b"\n"})
    hub.requests.clear()
    ingot(*fetching())
    assert downloaded(hub) == {"config.json"}
    assert (store / FOLDER / "refs/main").read_text() == newer
    hub.close()
    assert "warning" not in ingot(*fetching(f"{MODEL}@{commit}")).stderr
    assert f"the cached commit {newer[:12]} is used" in ingot(*fetching()).stderr


def test_a_resume_and_a_repeat_read_the_commit_that_the_run_began_with(hub, commit, store):
    command = ["train", *RUN, "train.steps=3", f"model.from={MODEL}"]
    ingot(*command, "out=whole")
    ingot(*command, "out=run", "train.stop_at=1", status=75)
    assert f"{MODEL}@{commit}" in Path("run/config.yaml").read_text()
    changed = json.loads(CONFIG["config.json"]) | {"rms_norm_eps": 0.5}
    doubled = {name: 2 * t for name, t in load_file(TINY_LLAMA / "model.safetensors").items()}
    newer = {"config.json": json.dumps(changed).encode(), "model.safetensors": save(doubled)}
    other = hub.push("models", MODEL, newer)
    shutil.rmtree(store)
    hub.requests.clear()
    assert "model.from was" in refusal(*command, "out=run", f"model.from={MODEL}@{other}")
    ingot("train", "run/config.yaml", "train.stop_at=2", status=75)
    ingot(*command, "out=run")
    assert downloaded(hub) == {"config.json"}
    ingot("train", "whole/config.yaml", "out=again")
    assert weights("run") == weights("again") == weights("whole")


@pytest.mark.parametrize("keys", [[], ["lora.rank=2"], ["model.attention_gate=true"]])
def test_a_resume_needs_no_source_folder(book, keys):
    def saved(run):
        paths = [*Path(run).glob("model/*"), *Path(run).glob("adapter/*")]
        return {
            path.name: json.loads(path.read_text()) if path.suffix == ".json" else path.read_bytes()
            for path in paths
        }

    shutil.copytree(WITH_TOKENIZER, "models/base")
    command = ["train", *RUN, f"data.train={book}", "train.steps=3", "model.from=models/base"]
    command += [*keys, "checkpoint.keep=1"]
    ingot(*command, "out=whole")
    ingot(*command, "out=run", "train.stop_at=1", status=75)
    shutil.rmtree("models")
    assert "restore its config.json" in refusal(*command, "out=run", "checkpoint.export_dtype=fp16")
    ingot(*command, "out=run", "train.stop_at=2", status=75)
    assert "is gone" in ingot("train", "run/config.yaml", "train.stop_at=null").stderr
    assert saved("run") == saved("whole")


def test_bad_input_is_found_before_the_weights_come(hub, book):
    hub.push("models", MODEL, files_in(WITH_TOKENIZER))
    training = ["train", f"model.from={MODEL}", "out=run"]
    assert "nope.txt" in refusal(*training, "data.train=nope.txt")
    assert "lora.match" in refusal(
        *training, f"data.train={book}", "lora.rank=2", "lora.match=[z9]"
    )
    assert "nope.jsonl" in refusal("eval", MODEL, "--task", "hellaswag=nope.jsonl")
    assert "model.safetensors" not in downloaded(hub)
    ingot("generate", MODEL, "--prompt", "a", "--max-tokens", "1")
    assert "no tensor" in refusal(*training, f"data.train={book}", "model.num_hidden_layers=9")


def test_a_block_that_only_the_tensors_tell_is_remembered(hub, store):
    files = files_in(REFERENCE / "cases/recurrent-huginn/model")
    # By itself, this field would mean Llama's block.
    config = json.loads(files["config.json"]) | {"rope_theta": 50000.0}
    hub.push("models", MODEL, files | {"config.json": json.dumps(config).encode()})
    command = ["train", *RUN, f"model.from={MODEL}", "out=run", "recurrence.mean=2"]
    ingot(*command, "train.stop_at=1", status=75)
    shutil.rmtree(store)
    hub.requests.clear()
    ingot(*command)
    assert downloaded(hub) == {"config.json"}
    assert json.loads(Path("run/model/config.json").read_text())["block"] == "sandwich"


def test_fresh_weights_follow_another_tokenizer():
    def rows(source, tokenizer, *keys):
        plan = ingot("plan", f"model.config={source}", f"tokenizer={tokenizer}", *keys, "--json")
        return json.loads(plan.stdout)["config"]["model"]["vocab_size"]

    own = rows(WITH_TOKENIZER, WITH_TOKENIZER)
    assert own == 330
    assert 257 < rows(TINY_LLAMA, WITH_TOKENIZER) <= own
    assert rows(WITH_TOKENIZER, "bytes") == 257
    assert rows(WITH_TOKENIZER, "bytes", "model.vocab_size=300") == 300


def test_a_branch_that_has_moved_leaves_a_whole_model_offline(hub, book, monkeypatch):
    source = f"{MODEL}@release/v1"
    files = files_in(WITH_TOKENIZER)
    whole = hub.push("models", MODEL, files, branch="release/v1")
    generating = ["generate", source, "--prompt", "a", "--max-tokens", "4"]
    text = ingot(*generating).stdout
    for other in (WEIGHTS, WEIGHTS + b" "):
        hub.push("models", MODEL, files | {"model.safetensors": other}, branch="release/v1")
        ingot("tokenize", "--tokenizer", source, book)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = ingot(*generating)
    assert done.stdout == text
    assert f"so {whole[:12]} is used" in done.stderr
    ingot(*fetching(source), f"data.train={book}")


def test_a_plan_refuses_pickled_weights(hub):
    hub.push("models", MODEL, CONFIG | {"pytorch_model.bin": b"?"})
    assert "only pickled weights" in refusal("plan", *RUN, f"model.from={MODEL}")
    ingot("plan", *RUN, f"model.config={MODEL}")


def test_a_small_file_in_the_cache_may_be_edited_but_not_cut_off(commit, store):
    ingot(*fetching())
    config = store / FOLDER / "snapshots" / commit / "config.json"
    edited = json.dumps(json.loads(config.read_text())).encode()
    for content, expected in ((edited, edited), (edited[:100], CONFIG["config.json"])):
        config.write_bytes(content)
        ingot(*fetching())
        assert config.read_bytes() == expected


def test_a_family_that_is_not_supported_is_refused_before_its_weights_come(hub):
    hub.push("models", MODEL, WHOLE | {"config.json": b'{"model_type": "bert"}'})
    for command in (fetching(), ["generate", MODEL, "--prompt", "a"]):
        assert "bert" in refusal(*command)
    assert downloaded(hub) == {"config.json"}


def test_a_killed_download_goes_on_and_shows_its_progress(hub, commit, store):
    hub.cdn.fail("model.safetensors", cut(1000, stalls=True), lambda reply: time.sleep(1) or reply)
    partial = store / FOLDER / "blobs" / f"{BLOB}.incomplete"
    with subprocess.Popen([BINARY, *fetching()]) as process:
        while not (partial.exists() and partial.stat().st_size == 1000):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert f"downloading hf://{MODEL}/model.safetensors: 1" in ingot(*fetching()).stderr
    assert [request.headers.get("Range") for request in hub.cdn.requests] == [None, "bytes=1000-"]
    assert partial.with_suffix("").read_bytes() == WEIGHTS


def test_damage_on_the_way_or_in_the_cache_is_mended(hub, commit, store):
    hub.fail("config.json", corrupt)
    hub.cdn.fail("model.safetensors", corrupt)
    ingot(*fetching())
    snapshot = store / FOLDER / "snapshots" / commit
    assert {name: (snapshot / name).read_bytes() for name in WHOLE} == WHOLE

    (snapshot / "config.json").resolve().unlink()
    (snapshot / "model.safetensors").write_bytes(WEIGHTS[:-1])
    (store / FOLDER / "trees" / f"{commit}.json").write_text("{")
    ingot(*fetching())
    assert {name: (snapshot / name).read_bytes() for name in WHOLE} == WHOLE


def test_a_blob_that_another_client_has_locked_is_waited_for(hub, commit, store):
    (store / ".locks" / FOLDER).mkdir(parents=True)
    with (store / ".locks" / FOLDER / f"{BLOB}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = subprocess.Popen([BINARY, *fetching()], stderr=subprocess.PIPE, text=True)
        assert any("Waiting for another process" in line for line in process.stderr)
        (store / FOLDER / "blobs" / BLOB).write_bytes(WEIGHTS)
    process.communicate()
    assert process.returncode == 0
    assert not hub.cdn.requests


def test_a_gated_model_says_how_to_get_in_and_the_token_stays_with_the_hub(
    hub, commit, store, monkeypatch
):
    hub.gate = "hf_secret"
    assert f"accept its terms at {hub.url}/{MODEL}, and set HF_TOKEN" in refusal(*fetching())
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    assert "check that HF_TOKEN is that account's" in refusal(*fetching())
    monkeypatch.delenv("HF_TOKEN")
    (store.parent / "token").write_text("hf_two words")
    assert "token: the token holds a blank" in refusal(*fetching())
    (store.parent / "token").write_text("hf_secret\r\n", encoding="utf-8-sig")
    ingot(*fetching())
    assert (store / FOLDER / "blobs" / BLOB).exists()
    assert ["Authorization" in request.headers for request in hub.cdn.requests] == [False]


@pytest.mark.parametrize(
    ("source", "files", "message"),
    [
        ("acme/other", WHOLE, "no such model, or it is private"),
        (f"{MODEL}@v9", WHOLE, "no branch, tag or commit v9"),
        (MODEL, CONFIG | {"pytorch_model.bin": b"?"}, "only pickled weights (pytorch_model.bin)"),
        (MODEL, CONFIG, "no model.safetensors"),
        (MODEL, {"tiny.gguf": b"?"}, "GGUF is not read"),
        (MODEL, {"adapter_config.json": b"{}"}, "an adapter"),
        (MODEL, CONFIG | index_of({"w": "../../../../../w.safetensors"}), "which it lacks"),
        (MODEL, CONFIG | index_of({"w": str(TINY_LLAMA / "model.safetensors")}), "which it lacks"),
        (MODEL, WHOLE | {"raven_/../../../../../../x.py": b"?"}, "not that of a Hugging Face hub"),
    ],
    ids=["missing", "revision", "pickle", "bare", "gguf", "adapter", "up", "absolute", "listing"],
)
def test_what_cannot_be_used_is_refused_before_any_weights_come(hub, source, files, message):
    hub.push("models", MODEL, files)
    assert message in refusal(*fetching(source))
    assert downloaded(hub) <= {"config.json", "model.safetensors.index.json"}


def test_a_revision_cannot_name_a_file_outside_the_cache(hub, store):
    hub.push("models", MODEL, WHOLE, branch="a/../../../escaped")
    ingot(*fetching(f"{MODEL}@a%2F..%2F..%2F..%2Fescaped"))
    assert not list(store.parent.rglob("escaped"))


def test_a_cache_that_cannot_take_the_model_is_named(hub, commit, monkeypatch):
    hub.page_size = 10
    size = f'"size": {len(WEIGHTS)}'.encode()
    hub.fail("/tree/", lambda reply: type(reply)(body=reply.body.replace(size, size + b"0" * 11)))
    assert "are free here" in refusal(*fetching())
    Path("file").touch()
    monkeypatch.setenv("HF_HUB_CACHE", "file/hub")
    assert "set HF_HUB_CACHE" in refusal(*fetching())
    assert not hub.cdn.requests


def test_a_mistyped_folder_is_not_taken_for_a_hub_model(hub):
    Path("runs/example").mkdir(parents=True)
    assert "did you mean runs/example?" in refusal("generate", "runs/exmaple", "--prompt", "a")
    assert not hub.requests
    assert "no such file or folder" in refusal("generate", "rnus/example", "--prompt", "a")


@pytest.mark.parametrize("name", ["tokenizer.model", "spiece.model"])
def test_a_sentencepiece_file_is_found_under_either_name(hub, name):
    content = shared("data/tokenizers/tinyllama/tokenizer.model").read_bytes()
    hub.push("models", MODEL, {name: content})
    plan = json.loads(ingot("plan", f"tokenizer={MODEL}", "--json").stdout)
    assert plan["config"]["model"]["vocab_size"] == 32000
