"""Keeping, exporting and branching checkpoints."""

import json
import shutil
from pathlib import Path

import pytest
from harness import ROOT, SMALL, ingot, metrics, refusal, weights


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", "out=run", *SMALL, "train.steps=20", "eval.every=5"]


@pytest.fixture
def parent(command):
    ingot(*command, "checkpoint.milestone=10")
    return [*command, "out=branch", "checkpoint.from=run/checkpoints/step-10"]


def steps(run):
    return sorted(int(path.name[5:]) for path in Path(run, "checkpoints").iterdir())


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_milestones_are_saved_and_outlive_the_rest(command):
    ingot(*command, "checkpoint.every=3", "checkpoint.milestone=7", "checkpoint.keep=2")
    assert steps("run") == [7, 14, 18, 20]
    assert "checkpoint.resume" in refusal(*command, "checkpoint.resume=false")


def test_a_checkpoint_holds_its_own_step_although_training_went_on(command):
    # Large enough to be written while later steps change the weights.
    command += ["model.hidden_size=512", "train.batch_size=1", "train.steps=4", "data.valid=null"]
    for out, background in (("run", "true"), ("waiting", "false")):
        ingot(*command, f"out={out}", "checkpoint.milestone=1", f"checkpoint.async={background}")
    for step in range(1, 5):
        for name in ("weights", "optimizer"):
            first, second = (
                Path(out, f"checkpoints/step-{step}/{name}.safetensors")
                for out in ("run", "waiting")
            )
            assert first.read_bytes() == second.read_bytes()
    assert any(metrics("run", "checkpoint_write_seconds"))


def test_an_export_needs_only_the_checkpoint_and_equals_the_runs_model(command, book):
    ingot(*command, "checkpoint.milestone=10")
    book.unlink()
    shutil.copytree("run/checkpoints/step-20", "copied")
    ingot("export", "copied", "--out", "last")
    assert files("last") == files("run/model")

    ingot("export", "run", "--step", 10, "--out", "half", "checkpoint.export_dtype=bf16")
    assert json.loads(Path("half/config.json").read_text())["dtype"] == "bfloat16"
    assert Path("half/model.safetensors").stat().st_size < 0.6 * len(weights("run"))
    ingot("generate", "half", "--prompt", "the", "--max-tokens", 2)

    assert "not an empty folder" in refusal("export", "run", "--out", "half")
    assert "steps 10, 20" in refusal("export", "run", "--step", 7, "--out", "x")
    assert "steps 10, 20" in refusal("export", "run/checkpoints/step-7", "--out", "x")
    assert not Path("x").exists()


@pytest.mark.parametrize(
    "sample", sorted((ROOT / "tests/formats").glob("checkpoint-*")), ids=lambda path: path.name
)
def test_every_checkpoint_format_exports(sample):
    ingot("export", sample / "run", "--out", "model")
    family = "glm4_moe" if sample.name == "checkpoint-4" else "llama"
    assert json.loads(Path("model/config.json").read_text())["model_type"] == family
    ingot("plan", "model.from=model")


def test_the_best_model_is_that_of_the_lowest_validation_loss(command, book):
    Path("other.txt").write_text("0123456789 " * 50)
    command += ["data.valid=other.txt", "checkpoint.best=true", "optim.lr=0.01", "eval.every=2"]
    ingot(*command, "train.stop_at=11", status=75)
    ingot(*command)
    loss, step = min(
        (line["valid_loss"], line["step"]) for line in metrics("run") if "valid_loss" in line
    )
    assert step < 11
    best = json.loads(Path("run/best/best.json").read_text())
    assert best == {"step": step, "valid_loss": loss, "valid_tokens": 550}
    scored = json.loads(
        ingot("eval", "run/best", "--data", "other.txt", "train.precision=fp32").stdout
    )
    assert scored["loss"] == pytest.approx(loss, rel=1e-6)
    assert "no validation data" in refusal(*command, "out=new", "data.valid=null")


def test_a_fault_of_an_observer_still_saves_and_logs_its_step(command):
    command += ["checkpoint.best=true", "checkpoint.export_dtype=fp16", "optim.lr=1e5"]
    assert "too large for fp16" in refusal(*command, "eval.every=1")
    assert (steps("run"), metrics("run", "step")) == ([1], [1])


def test_a_model_of_a_shorter_run_is_not_taken_for_the_final_one(command):
    command += ["schedule.name=constant", "--allow-change", "train.steps"]
    ingot(*command, "train.steps=4")
    ingot(*command, "train.stop_at=8", status=75)
    ingot(*command, "train.steps=8")
    ingot("export", "run", "--out", "newest")
    assert files("newest") == files("run/model")


def test_a_damaged_checkpoint_pushes_no_good_one_out(command):
    ingot(*command, "checkpoint.every=4", "train.stop_at=8", status=75)
    Path("run/checkpoints/step-8/model-files/tokenizer.json").unlink()
    ingot(*command, "train.stop_at=9", status=75)
    kept = {path.name for path in Path("run/checkpoints").iterdir()}
    assert kept == {"step-4", "step-8.damaged", "step-9"}


def test_a_branch_without_changes_is_the_same_run(parent):
    ingot(*parent, "train.stop_at=12", status=75)
    assert steps("branch") == [10, 12]
    Path("run").rename("moved")
    ingot(*parent)
    assert weights("branch") == weights("moved")
    for key in ("step", "tokens", "flops", "loss", "lr"):
        assert metrics("branch", key) == metrics("moved", key)[10:]


def test_a_reset_schedule_spans_the_steps_that_remain_also_after_a_resume(parent, command):
    new = ["train.steps=30", "optim.lr=1e-4", "schedule.warmup=0.2"]
    ingot(*parent, *new, "checkpoint.reset=[schedule]", "train.stop_at=13", status=75)
    ingot(*command, "out=branch", *new)
    ingot(*command, "out=fresh", *new, "train.steps=20")
    assert metrics("branch", "step") == list(range(11, 31))
    assert metrics("branch", "lr") == metrics("fresh", "lr")


def test_reset_data_is_read_from_its_start_once(parent, book):
    Path("new.txt").write_text(book.read_text(encoding="utf-8").upper(), encoding="utf-8")
    assert "checkpoint.reset=[data]" in refusal(*parent, "data.train=new.txt")
    new = ["data.train=new.txt", "optim.lr=0"]
    ingot(*parent, *new, "checkpoint.reset=[data]", "train.stop_at=15", status=75)
    ingot(*parent, *new, "checkpoint.reset=[data]")
    ingot("export", "run", "--step", 10, "--out", "start")
    ingot("train", *SMALL, *new, "model.from=start", "train.steps=10", "out=fresh")
    assert metrics("branch", "loss") == metrics("fresh", "loss")


def test_a_branch_that_resets_everything_is_a_new_run_from_those_weights(parent, book):
    ingot(*parent, "checkpoint.reset=[data,schedule,optimizer]", "optim.lr=1e-3")
    ingot("export", "run", "--step", 10, "--out", "start")
    fresh = ["model.from=start", "train.steps=10", "optim.lr=1e-3", "out=fresh"]
    ingot("train", f"data.train={book}", *SMALL, *fresh)
    assert weights("branch") == weights("fresh")


def test_a_branch_may_change_the_precision(parent):
    ingot(*parent, "train.precision=bf16", "optim.rounding=kahan")
    assert metrics("branch", "loss") == pytest.approx(metrics("run", "loss")[10:], rel=0.02)
    ingot(*parent, "out=back", "checkpoint.from=branch", "train.steps=22")
    assert metrics("back", "step") == [21, 22]


def test_what_cannot_be_branched_is_refused_and_nothing_is_written(parent):
    assert "cannot continue" in refusal(*parent, "checkpoint.from=run/model")
    assert "model.hidden_size was 32" in refusal(*parent, "model.hidden_size=64")
    assert "already at step 10" in refusal(*parent, "train.steps=10")
    assert "checkpoint.from is not set" in refusal(
        *parent, "checkpoint.from=null", "checkpoint.reset=[data]"
    )
    assert not Path("branch").exists()
    assert "overwritten" in refusal(*parent, "out=run", "--restart")
    assert steps("run") == [10, 20]


def test_a_run_records_its_code_and_other_code_says_so(command):
    assert "other code" not in ingot(*command).stderr + ingot(*command).stderr
    manifest = json.loads(Path("run/checkpoints/step-20/manifest.json").read_text())
    written = f"ingot {manifest['ingot_version']}, commit {manifest['ingot_commit']}"
    assert written in Path("run/config.yaml").read_text()

    sample = ROOT / "tests/formats/checkpoint-1"
    shutil.copytree(sample / "run", "old")
    assert "written by other code" in ingot("train", sample / "run.yaml", "out=old").stderr
