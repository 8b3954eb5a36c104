"""checkpoint.upload, and checkpoints that are read from the hub."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from harness import BINARY, SMALL, ingot, refusal, weights
from mock_hub import status
from writable_hub import Storage, WritableHub

REPO = "acme/run"
TRAIN = ["train", "data.train=book.txt", *SMALL, "checkpoint.every=4", "log.report=false"]
PUSHING = [*TRAIN, "out=run", f"checkpoint.upload={REPO}"]


@pytest.fixture(autouse=True)
def hub(monkeypatch, book):
    with Storage() as storage, WritableHub(storage) as server:
        server.token = "hf_secret"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", server.token)
        yield server


@pytest.fixture
def hanging(hub):
    """No large file is taken until the test ends, or sets this event."""
    released = threading.Event()
    hub.cdn.fail("/", *[lambda reply: released.wait() and reply] * 100)
    yield released
    released.set()


def files_of(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def pushed(hub, tag):
    return {name: data for name, data in hub.content(REPO, tag).items() if name != ".gitattributes"}


def test_nothing_leaves_unasked(hub):
    ingot(*TRAIN, "out=run")
    assert not hub.requests


def test_each_checkpoint_is_pushed_privately_and_a_run_goes_on_from_it(hub):
    hub.cdn.fail("/", status(503))
    done = ingot(*PUSHING, "checkpoint.keep=1")
    assert hub.private == {REPO: True}
    assert hub.tags(REPO) == {"step-4", "step-8", "step-12"}
    assert pushed(hub, "step-12") == files_of("run/checkpoints/step-12")
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step-12"]
    assert hub.asked("/complete")
    assert hub.cdn.asked("Signature")
    assert not any("Authorization" in request.headers for request in hub.cdn.requests)
    assert "secret" not in done.stderr

    Path("recipes").mkdir()
    Path("recipes/branch.yaml").write_text(f"checkpoint: {{from: {REPO}@step-4}}")
    ingot("train", "recipes/branch.yaml", *TRAIN[1:], "out=branch", "train.stop_at=8", status=75)
    assert "warning" not in ingot("train", "branch/config.yaml", "train.stop_at=null").stderr
    ingot("export", f"{REPO}@main", "--out", "exported/model")
    assert weights("branch") == weights("exported") == weights("run")
    assert "this is a checkpoint" in refusal(*TRAIN, "out=other", f"model.from={REPO}@step-4")
    assert "no branch, tag or commit step-5" in refusal("export", f"{REPO}@step-5", "--out", "x")


def test_a_pushed_checkpoint_is_fetched_for_a_branch_and_serves_as_a_model(monkeypatch):
    ingot(*PUSHING)
    scoring = ["--data", "book.txt"]
    remote, local = (ingot("eval", model, *scoring) for model in (f"{REPO}@step-12", "run"))
    assert json.loads(remote.stdout)["loss"] == json.loads(local.stdout)["loss"]
    assert f"{REPO}@main" in refusal("eval", REPO, *scoring)
    assert f"{REPO}@main" in refusal("export", REPO, "--out", "x")
    assert f"{REPO}@main" in refusal(*TRAIN, "out=branch", f"checkpoint.from={REPO}")

    branch = [*TRAIN[1:], "out=branch", f"checkpoint.from={REPO}@step-4"]
    ingot("fetch", *branch)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    ingot("train", *branch)
    assert weights("branch") == weights("run")


def test_the_python_client_and_ingot_make_the_same_commit(hub):
    """So the server of these tests speaks as the hub does."""
    ingot(*PUSHING)
    hub.cdn.files.clear()
    script = """if True:
        import huggingface_hub as hf
        hf.create_repo("acme/copy", private=True)
        made = hf.upload_folder(repo_id="acme/copy", folder_path="run/checkpoints/step-12")
        hf.create_tag("acme/copy", tag="step-12", revision=made.oid)"""
    subprocess.run(["env", "HF_HUB_DISABLE_XET=1", sys.executable, "-c", script], check=True)
    assert hub.private["acme/copy"]
    assert hub.content("acme/copy", "step-12") == hub.content(REPO, "step-12")


def test_a_restart_moves_the_tags(hub):
    ingot(*PUSHING)
    ingot(*PUSHING, "seed=1", "--restart")
    assert pushed(hub, "step-8") == files_of("run/checkpoints/step-8")


def test_a_failed_push_warns_and_the_same_command_makes_up_for_it(hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert "set HF_TOKEN to a token that may write" in ingot(*PUSHING).stderr
    assert not hub.tags(REPO)
    monkeypatch.setenv("HF_TOKEN", hub.token)
    for _ in range(2):
        assert f"{REPO}@step-12 is on the hub" in ingot(*PUSHING).stderr
    assert hub.tags(REPO) == {"step-12"}
    assert len(hub.asked("/commit/")) == 1


def test_one_failure_does_not_hold_up_later_checkpoints(hub):
    hub.fail("/preupload/", status(200))
    hub.fail("/commit/", status(400, {"X-Error-Message": "storage limit reached"}))
    stderr = ingot(*PUSHING).stderr
    assert "step-4 is not pushed" in stderr
    assert "storage limit reached" in stderr
    assert hub.tags(REPO) == {"step-12"}


def test_a_public_repository_gets_nothing(hub):
    hub.push("models", REPO, {"README.md": b"?"})
    assert "the repository is public" in ingot(*PUSHING).stderr
    assert {request.method for request in hub.requests} == {"GET"}


def test_offline_nothing_is_asked(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in ingot(*PUSHING).stderr
    assert not hub.requests


def test_a_hub_that_hangs_stalls_no_step_and_a_resume_pushes_again(hub, hanging):
    stopped = ingot(*PUSHING, "train.stop_at=8", "checkpoint.upload_timeout=0.2", status=75)
    assert "step-8 is not pushed" in stopped.stderr
    assert sorted(path.name for path in Path("run/checkpoints").iterdir()) == ["step-4", "step-8"]
    hanging.set()
    ingot(*PUSHING)
    assert hub.tags(REPO) == {"step-8", "step-12"}


def test_a_signal_ends_the_wait_of_a_complete_run(hanging):
    with subprocess.Popen([BINARY, *PUSHING], stderr=subprocess.PIPE, text=True) as process:
        assert any("Waiting for checkpoint.upload" in line for line in process.stderr)
        assert weights("run")
        process.send_signal(signal.SIGINT)
        assert "step-12 is not pushed" in process.stderr.read()
    assert process.returncode == 0


def test_the_leader_pushes_the_files_of_all_ranks(hub):
    ingot(*PUSHING, "--ranks", 2, "parallel.shard=2", "threads=1")
    assert "weights-1.safetensors" in pushed(hub, "step-12")
    assert pushed(hub, "step-12") == files_of("run/checkpoints/step-12")
    assert len(hub.asked("/commit/")) == 3


def test_a_manifest_cannot_name_a_file_outside_its_repository(hub):
    manifest = json.dumps({"files": {"../../../../token": "0"}}).encode()
    hub.push("models", REPO, {"manifest.json": manifest}, branch="step-1")
    assert "which it lacks" in refusal("export", f"{REPO}@step-1", "--out", "x")


@pytest.mark.parametrize("name", ["run", "acme/run@main", "https://example.org/acme/run"])
def test_what_names_no_repository_is_refused_before_work(name):
    assert "OWNER/NAME" in refusal(*TRAIN, "out=run", f"checkpoint.upload={name}")
    assert not Path("run").exists()
