"""A run goes on from where it was, and nothing is lost or overwritten."""

import json
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import xxhash
from harness import BINARY, ROOT, SMALL, ingot, metrics, refusal, weights


@pytest.fixture
def command(book):
    # 17 steps an epoch.
    book.write_text(book.read_text(encoding="utf-8")[:2200], encoding="utf-8")
    return ["train", f"data.train={book}", "out=run", *SMALL, "train.steps=40", "eval.every=10"]


def assert_equals_unbroken(command):
    ingot(*command, "out=unbroken")
    assert weights("run") == weights("unbroken")
    for key in ("step", "tokens", "loss", "grad_norm", "lr", "valid_loss"):
        assert metrics("run", key) == metrics("unbroken", key)


def checkpoints():
    return sorted(path.name for path in Path("run/checkpoints").iterdir())


@contextmanager
def running(command, steps):
    """Starts a run, enters once it has logged that many steps, and kills it on leaving."""
    # A hang-up that these tests' own parent ignores would otherwise be ignored by the run too.
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    process = subprocess.Popen([BINARY, *command], stderr=subprocess.DEVNULL)
    signal.signal(signal.SIGHUP, earlier)
    try:
        log = Path("run/metrics.jsonl")
        while not log.exists() or log.read_text().count("\n") < steps:
            assert process.poll() is None
            time.sleep(0.002)
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("precision", ["fp32", "bf16-mixed"])
def test_stopping_and_resuming_changes_no_bit(command, precision):
    command.append(f"train.precision={precision}")
    for step in (3, 17, 25):
        ingot(*command, f"train.stop_at={step}", status=75)
        assert not Path("run/model").exists()
    assert checkpoints() == ["step-17", "step-25"]
    ingot(*command, "train.stop_at=25")
    assert_equals_unbroken(command)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_saves_and_exits_75(command, number):
    with running([*command, "train.steps=1B"], steps=2) as process:
        process.send_signal(number)
        assert process.wait(timeout=60) == 75
    assert checkpoints() == [f"step-{metrics('run')[-1]['step']}"]


def test_a_second_process_is_refused(command):
    with running([*command, "train.steps=1B", "threads=1"], steps=1):
        assert "another ingot" in refusal(*command, "--restart")


def test_a_complete_run_says_so_and_restores_a_lost_model(command):
    ingot(*command)
    log, model = metrics("run"), weights("run")
    assert "complete" in ingot(*command).stderr
    shutil.rmtree("run/model")
    ingot("train", "run/config.yaml")
    assert (metrics("run"), weights("run")) == (log, model)


@pytest.mark.parametrize("name", ["weights.safetensors", "optimizer.safetensors", "manifest.json"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(command, name):
    ingot(*command, "checkpoint.every=10", "train.stop_at=20", status=75)
    path = Path("run/checkpoints/step-20") / name
    data = path.read_bytes()
    path.write_bytes(
        data.replace(b'"rows": 80', b'"rows": 81') if "json" in name else data[:-4] + bytes(4)
    )
    messages = ingot(*command).stderr
    assert str(path) in messages
    assert "Resuming from run/checkpoints/step-10" in messages
    assert_equals_unbroken(command)


def test_a_changed_key_is_refused_until_it_is_allowed(command):
    ingot(*command, "train.stop_at=5", status=75)
    assert "--allow-change optim.lr" in refusal(*command, "optim.lr=0.5")
    assert "did you mean optim.lr" in refusal(*command, "--allow-change", "optim.rl")
    ingot(*command, "threads=1", "train.micro_batch=1", "train.stop_at=6", status=75)
    ingot(*command, "train.steps=8", "--allow-change", "train.steps")
    assert metrics("run", "step") == list(range(1, 9))
    ingot(*command, "train.steps=2", "--restart")
    assert metrics("run", "step") == [1, 2]
    assert checkpoints() == ["step-2"]


def test_changed_data_is_noticed_and_moved_data_is_not(command, book):
    ingot(*command, "train.stop_at=5", status=75)
    shutil.copy(book, "moved.txt")
    book.write_text("X" + book.read_text(encoding="utf-8")[1:], encoding="utf-8")
    assert "data.train gives other tokens" in refusal(*command)
    ingot(*command, "data.train=moved.txt")


def test_nothing_of_the_users_is_overwritten(command):
    Path("run").mkdir()
    Path("run/config.yaml").write_text("mine: true\n")
    assert "not an ingot run" in refusal(*command, "--restart")
    assert [path.read_text() for path in Path("run").iterdir()] == ["mine: true\n"]

    ingot(*command, "out=done")
    model = weights("done")
    assert "overwritten" in refusal(*command, "out=done", "model.from=done/model", "--restart")
    assert "no such file" in refusal(*command, "out=done", "data.train=absent.txt", "--restart")
    shutil.rmtree("done/checkpoints")
    assert "model.from=done/model" in refusal(*command, "out=done")
    assert weights("done") == model


@pytest.mark.parametrize(
    "sample", sorted((ROOT / "tests/formats").glob("checkpoint-*")), ids=lambda path: path.name
)
def test_every_checkpoint_format_still_resumes(sample):
    shutil.copytree(sample / "run", "run")
    ingot("train", sample / "run.yaml", "out=run")
    assert metrics("run", "loss") == pytest.approx(
        json.loads((sample / "losses.json").read_text()), rel=1e-5
    )


def test_a_checkpoint_from_a_later_format_is_left_alone(command):
    ingot(*command, "train.stop_at=5", status=75)
    manifest = Path("run/checkpoints/step-5/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "newer ingot" in refusal(*command)


def test_a_run_inside_its_data_folder_resumes(command):
    ingot(*command, "data.train=.", "train.stop_at=5", status=75)
    ingot(*command, "data.train=.")


def test_moved_inputs_resume(command, book):
    ingot(*command, "out=inputs", "train.steps=1")
    shutil.copy(book, "inputs/valid.txt")

    def inputs(folder):
        return [*command, f"model.from={folder}/model", f"data.valid={folder}/valid.txt"]

    ingot(*inputs("inputs"), "train.stop_at=5", status=75)
    Path("inputs").rename("moved")
    ingot(*inputs("moved"), "--allow-change", "model.from")


def test_an_allowed_change_covers_what_follows_from_it_but_never_the_tensors(command):
    command.append("schedule.warmup=0.2")
    ingot(*command, "train.stop_at=5", status=75)
    fewer = ["model.num_hidden_layers=1", "--allow-change", "model.num_hidden_layers"]
    assert "tensors cannot change" in refusal(*command, *fewer)
    allow = ["--allow-change", "train.steps", "--allow-change", "train.seq_len"]
    ingot(*command, "train.steps=10", "train.seq_len=64", *allow)
    assert metrics("run")[-1]["tokens"] == 5 * 4 * 32 + 5 * 4 * 64


def test_weights_too_large_for_the_export_type_can_be_exported_in_another(command):
    command += ["train.steps=1", "optim.lr=1e5"]
    assert "too large for fp16" in refusal(*command, "checkpoint.export_dtype=fp16")
    assert not Path("run/model").exists()
    for key, name in (("bf16", "bfloat16"), ("fp32", "float32")):
        ingot(*command, f"checkpoint.export_dtype={key}")
        assert json.loads(Path("run/model/config.json").read_text())["dtype"] == name


def test_a_few_chats_are_validated_on_unless_the_run_began_without_that():
    rows = [json.dumps({"q": f"{n}?", "a": f"{n}!"}) + "\n" for n in range(20)]
    Path("chats.jsonl").write_text("".join(rows))
    keys = ["data.train=chats.jsonl", "data.prompt_field=q", "data.response_field=a", *SMALL]
    keys += ["train.seq_len=96", "train.steps=2"]
    longer = ["train.steps=3", "--allow-change", "train.steps"]
    ingot("train", *keys, "out=new")
    ingot("train", *keys, "out=new", *longer)
    assert metrics("new")[-1]["valid_loss"] > 0

    ingot("train", *keys, "out=old", "data.valid=null")
    path = Path("old/checkpoints/step-2/manifest.json")
    manifest = json.loads(path.read_text())
    manifest["config"]["data"]["valid"] = "auto"
    del manifest["findings"]["fewest_chats"], manifest["checksum"]
    line = json.dumps(manifest, separators=(",", ":"), ensure_ascii=False) + "\n"
    manifest["checksum"] = xxhash.xxh3_64_hexdigest(line.encode())
    path.write_text(json.dumps(manifest))
    ingot("train", *keys, "out=old", *longer)
    assert metrics("old")[-1]["step"] == 3
    assert metrics("old")[-1].get("valid_loss") is None
