"""No layout changes a result, and checkpoints move between all of them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, ROOT, SMALL, ingot, metrics, refusal, weights
from ranks import assert_same_run, assert_same_tensor_stats, write_uneven_chats

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"]
HYBRID = ["--ranks", "4", "parallel.shard=2"]


@pytest.fixture
def command(book):
    return ["train", f"data.train={book}", *SMALL, "log.peak_flops=1e9", "train.clip=0.5"]


def test_a_run_on_text_goes_from_one_rank_to_four_to_two(command):
    command += ["train.steps=30", "train.batch_size=6", "eval.every=4"]
    ingot(*command, "out=unbroken")
    ingot(*command, "out=run", "train.stop_at=9", status=75)
    ingot(*command, "out=run", "train.stop_at=20", "--ranks", "4", "parallel.shard=4", status=75)
    message = ingot(*command, "out=run", "--ranks", "2").stderr
    assert message.count("Resuming from") == 1
    assert metrics("run", "ranks") == [1] * 9 + [4] * 11 + [2] * 10
    assert_same_run("run", "unbroken", ("loss", "grad_norm", "valid_loss", "tokens", "epoch"))


def test_every_habit_of_sharding_gives_the_numbers_of_one_rank_and_sends_what_was_planned(command):
    # The ranks have 1 or 2 rows, so some sit a pass out.
    command += ["train.batch_size=5", "train.micro_batch=1", "train.steps=4", "eval.every=0"]
    command += ["model.hidden_size=128", "model.attention_bias=true", "log.activations=true"]
    ingot(*command, "out=one")
    for index, layout in enumerate(
        [
            "--ranks 3 parallel.shard=3 parallel.reduce=micro train.recompute=full",
            "--ranks 4 parallel.shard=2 parallel.reshard=false train.kernels=reference",
            "--ranks 3 parallel.offload=true",
        ]
    ):
        ingot(*command, f"out={index}", *layout.split())
        assert_same_run(str(index), "one", ("loss", "loss_max", "valid_loss", "act/mlp"))
        plan = json.loads(ingot("plan", *command[1:], *layout.split(), "--json").stdout)
        sent = metrics(str(index), "sent_bytes")[2]
        assert sent == pytest.approx(plan["layout"]["sent_bytes"], rel=0.01)


def test_ranks_without_a_row_and_chats_without_equal_targets(tmp_path):
    write_uneven_chats("chats.jsonl")
    command = ["train", "data.train=chats.jsonl", *SMALL, "train.seq_len=96", "train.batch_size=3"]
    command += ["train.steps=4", "log.tensor_stats=2", "checkpoint.best=true", "data.valid=0.1"]
    command += ["model.tie_word_embeddings=false"]
    ingot(*command, "out=one")
    assert "1 of the 4 ranks get no row" in ingot(*command, "out=run", *HYBRID).stderr
    rms = "weight_rms/lm_head.weight"
    assert_same_run("run", "one", ("loss", "valid_loss", "padding/std_length", rms))
    assert Path("run/best/model.safetensors").read_bytes() == weights("run")
    assert_same_tensor_stats("run", "one")


@pytest.mark.parametrize(
    "settings",
    [
        "train.precision=bf16-mixed optim.name=kron optim.schedule_free=true",
        "train.precision=bf16 optim.name=muon optim.stack=true train.only=[q_] train.only_steps=4",
    ],
)
def test_the_same_layout_resumes_to_the_bit_and_exports_as_it_saves(command, settings):
    command += settings.split()
    ingot(*command, "out=one")
    ingot(*command, *HYBRID, "out=unbroken")
    assert metrics("unbroken", "loss") == pytest.approx(metrics("one", "loss"), rel=5e-3)
    ingot(*command, *HYBRID, "out=run", "train.stop_at=5", status=75)
    ingot(*command, *HYBRID, "out=run")
    assert weights("run") == weights("unbroken")
    ingot("export", "run", "--out", "exported")
    assert Path("exported/model.safetensors").read_bytes() == weights("run")


def test_a_sharded_rank_never_holds_half_of_the_model(command):
    command += ["model.hidden_size=256", "model.num_hidden_layers=16", "train.seq_len=8"]
    command += ["train.steps=1", "data.valid=null", "parallel.reduce=micro"]
    ingot(*command, "out=first", "train.steps=1", "parallel.reduce=step")
    layout = ["--ranks", "4", "parallel.shard=4", "profile={every: 1, memory: true}"]
    ingot(*command, *layout, "out=run", "model.from=first")
    whole = len(weights("run"))
    for rank in range(4):
        snapshot = json.loads(Path(f"run/memory/step-1/rank-{rank}.json").read_text())
        assert snapshot["live_bytes"] < 0.26 * 4 * whole
        held = highest = 0
        for event in snapshot["events"]:
            if "weights" in event["owner"]:
                held += event["bytes"] if event["action"] == "allocate" else -event["bytes"]
                highest = max(highest, held)
        assert highest < 0.4 * whole
    trace = json.loads(Path("run/traces/step-1/rank-3.json").read_text())["traceEvents"]
    assert {"all-gather", "reduce-scatter", "data wait"} <= {event["name"] for event in trace}


def test_plan_sizes_70b_on_1024_devices():
    shape = "hidden_size: 8192, intermediate_size: 28672, num_hidden_layers: 80, vocab_size: 128256"
    heads = "num_attention_heads: 64, num_key_value_heads: 8, tie_word_embeddings: false"
    command = ["plan", f"model={{{shape}, {heads}}}", "train={seq_len: 8192, batch_size: 2048}"]
    command += ["--device-memory", "80GB"]
    plan = json.loads(ingot(*command, "parallel={replicate: 4, shard: 256}", "--json").stdout)
    assert (plan["parameters"], plan["ranks"]) == (70_553_706_496, 1024)
    kept = sum(plan["memory"][part] for part in ("weights", "gradients", "optimizer"))
    assert kept == 16 * plan["parameters"] / 256
    shards = [layout["shard"] for layout in plan["layouts"] if not layout["offload"]]
    assert shards == [64, 128, 256, 512, 1024]
    assert all(layout["memory_bytes"] <= 64e9 for layout in plan["layouts"])
    done = ingot(*command, "--ranks", "1024")
    assert "Layouts that" in done.stdout
    assert "parallel.shard=1024" in done.stderr
    assert "80GB or" in refusal("plan", "--device-memory", "80")


def test_bad_input_is_refused_once(command):
    assert "multiple of 2" in refusal(*command, "--ranks", "3", "parallel.shard=2")
    assert "--ranks 2" in refusal(*command, "parallel.shard=2")
    assert "at least 1" in refusal(*command, "--ranks", "0")
    message = refusal(*command, "--ranks", "2", "data.train=no such: 'file'.txt")
    assert (message.count("error"), message.count("rank")) == (1, 0)
    assert "no such: 'file'.txt" in message
    assert "only one process" in refusal(*command, "/dev/stdin", "--ranks", "2")
    assert not Path("runs").exists()


def test_commands_that_train_nothing_take_a_run_file_of_any_layout(command):
    settings = [*command[1:], "parallel={replicate: 2, shard: 4}"]
    ingot("fetch", *settings)
    assert ingot("inspect", *settings).stdout == ingot("inspect", *command[1:]).stdout


def test_mpirun_starts_ranks_too_and_they_must_agree(command):
    one = ["-n", "1", BINARY, *command, "out=run", "train.stop_at=2"]

    def launch(*others):
        words = [*MPIRUN, *one, ":", *one, *others]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    done = launch("optim.lr=0.5")
    assert (done.returncode, done.stderr.count("error: ")) == (2, 1)
    assert "optim.lr: rank 0 on " in done.stderr
    done = launch("missing.yaml")
    assert (done.returncode, done.stderr.count("error: rank 1 on ")) == (2, 1)
    assert launch("train.micro_batch=1").returncode == 75
    assert metrics("run", "ranks") == [2, 2]


def test_ranks_that_see_other_manifests_resume_from_the_same_checkpoint(command):
    command += ["checkpoint.every=2", "threads=1"]
    ingot(*command, "out=unbroken")
    ingot(*command, "out=here/run", "train.stop_at=4", status=75)
    shutil.copytree("here", "there")
    Path("there/run/checkpoints/step-4/manifest.json").write_text("")
    Path("there/run/traces").write_text("in the way")
    each = [BINARY, *command, "out=run", "profile={every: 6, count: 1}"]
    words = [*MPIRUN, "-n", "1", "--wdir", Path("here").absolute(), *each]
    words += [":", "-n", "1", "--wdir", Path("there").absolute(), *each]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert metrics("here/run", "loss") == pytest.approx(metrics("unbroken", "loss"), rel=2e-5)
    assert "warning: rank 1 on " in done.stderr


def test_bench_times_all_ranks_together():
    done = ingot("bench", *SMALL, "--ranks", "2", "parallel.shard=2", "--steps", "2", "--json")
    figures = json.loads(done.stdout)
    assert figures["ranks"] == 2
    assert figures["tokens_per_second"] == pytest.approx(4 * 32 / figures["step_seconds"])


@pytest.mark.slow
def test_preflight_checks_and_times_each_collective(command):
    ingot(*command, "out=run", "--ranks", "2", "parallel.preflight=true", "train.steps=1")
    ranks = json.loads(Path("run/preflight.json").read_text())["ranks"]
    assert [each["rank"] for each in ranks] == [0, 1]
    assert len(ranks[1]["results"]) == 3 * 8
    for result in ranks[1]["results"]:
        assert 0 < result["min_seconds"] <= result["median_seconds"] <= result["p99_seconds"]
        share = 1 if result["collective"] == "all-reduce" else 0.5
        speed = share * result["bytes"] / result["median_seconds"]
        assert result["bytes_per_second"] == pytest.approx(speed)


@pytest.mark.parametrize(("status", "requeued"), [(75, True), (0, False), (1, False)])
def test_the_slurm_script_passes_the_warning_on_and_requeues_a_stopped_run(
    monkeypatch, status, requeued
):
    programs = {
        # Slurm warns the script while its ranks are running.
        "srun": f'printf "%s\\n" "$@" >srun.log; kill -USR1 $PPID\n'
        f"until [ -e scancel.log ]; do sleep 0.01; done; exit {status}",
        "scancel": 'echo "$@" >scancel.log',
        "scontrol": 'echo "$@" >scontrol.log',
    }
    Path("bin").mkdir()
    for name, body in programs.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=":")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    script = ROOT / "recipes/train.sbatch"
    done = subprocess.run([script, "my run.yaml"], timeout=20, check=False)
    assert done.returncode == status
    assert Path("srun.log").read_text().splitlines()[-2:] == ["train", "my run.yaml"]
    assert Path("scancel.log").read_text() == "--signal=USR1 7\n"
    assert Path("scontrol.log").exists() == requeued
