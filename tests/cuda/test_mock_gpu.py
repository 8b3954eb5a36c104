"""`device=cuda` on a GPU that computes nothing: see mock_runtime.cu.

This shows that every tensor is on the right device, and that LibTorch accepts every call. It says
nothing of the numbers.
"""

import json
import re

import pytest

MODEL = [
    "model.hidden_size=128",
    "model.num_attention_heads=2",
    "model.num_key_value_heads=1",
    "model.num_hidden_layers=2",
    "train.seq_len=64",
    "train.batch_size=4",
]
BYPASSES = "model.smear_gate_size=8 model.embedding_mix=true model.backout=true"
LOOP = (
    "model.block=sandwich model.qk_bias=false "
    "model.prelude_layers=0 model.core_layers=1 model.coda_layers=1"
)
EXPERTS = "model.num_experts=4 model.num_experts_per_tok=2 model.moe_intermediate_size=64"
AUTO = ["train", *MODEL, "data.train=notes.jsonl", "out=run", "train.steps=3", "log.peak_flops=1e9"]
# Here every kernel would fail its check.
FUSED = "train.kernels=fused"
TRAIN = [*AUTO, FUSED]


def own_kernels(work):
    return set(re.findall(r"^kernel _ZN5ingot\w*?\d([a-z_]+)_kernel[IE]", work, re.M))


def test_auto_is_the_gpu_in_bf16_with_flash_attention(on_gpu, tmp_path):
    done = on_gpu(*TRAIN)
    assert "Mock GPU" in done.stderr
    assert "bf16-mixed" in done.stderr
    for call in ("flash_fwd", "flash_bwd", "cublasGemmEx"):
        assert call in done.work
    assert own_kernels(done.work) >= {
        *("norm", "norm_backward", "rotate", "activate", "activate_backward", "cross_entropy"),
        *("scatter", "sum_squares", "adam"),
    }
    assert "failed their check" not in done.stderr
    last = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])
    assert last["step"] == 3
    assert "valid_loss" in last


def test_kernels_that_fail_their_check_are_replaced_with_a_warning(on_gpu):
    done = on_gpu(*AUTO)
    (warning,) = (line for line in done.stderr.splitlines() if "failed their check" in line)
    for op in ("add_norm", "project_heads", "mlp", "experts", "head_loss", "adamw"):
        assert f" {op} (off by " in warning
    check, training = done.work.split("flash_fwd", 1)
    assert {"norm", "gather_sum", "finish_cross_entropy", "adam"} <= own_kernels(check)
    assert own_kernels(training) == set()
    assert "FusedAdam" in training


@pytest.mark.parametrize(
    ("settings", "flash"),
    [
        ("data.attend=document train.recompute=full train.micro_batch=3 train.z_loss=0.1", True),
        ("train.deterministic=true model.attention_bias=true model.tie_word_embeddings=true", True),
        ("train.precision=bf16 train.recompute=selective log.tensor_stats=1", True),
        ("optim.name=muon optim.normuon_beta=0.9 optim.offload=true log.activations=true", True),
        ("optim.name=kron optim.schedule_free=true train.only=[mlp] train.only_steps=2", True),
        ("optim.name=ellis optim.state_dtype=bf16 optim.offload=true", True),
        ("parallel.offload=true parallel.reduce=micro train.micro_batch=3", True),
        (f"model.arch=exoformer {BYPASSES} train.window.yarn=true train.window.rate=2", True),
        (f"model.arch=recurrent {LOOP} recurrence.mean=3 recurrence.backprop=2", True),
        ("model.arch=gemma3 model.sliding_window=8 model.sliding_window_pattern=2", True),
        ("model.arch=gpt2 model.attn_pdrop=0.1 model.resid_pdrop=0.1", False),
        (f"{EXPERTS} optim.name=muon optim.orthogonalize_dtype=fp32", True),
        ("model.arch=normformer", False),
        ("model.head_dim=20", False),
        ("train.precision=fp32 data.attend=document", False),
        ("train.kernels=reference", False),
    ],
)
def test_a_run_trains_stops_and_resumes(on_gpu, settings, flash):
    # Only in the portable forms does LibTorch see the device of every operand.
    on_gpu(*TRAIN, "train.kernels=portable", *settings.split(), "train.stop_at=1", status=75)
    work = on_gpu(*TRAIN, *settings.split()).work
    assert ("flash_bwd" in work) == flash
    assert "tf32" not in work.split()
    assert ("StridedBatched" in work) >= ("muon" in settings)


def test_a_profile_has_the_gpus_track_and_its_buffers(on_gpu, tmp_path):
    on_gpu(*TRAIN, "profile={every: 2, memory: true}")
    trace = json.loads((tmp_path / "run/traces/step-2/rank-0.json").read_text())["traceEvents"]
    assert "attention" in {event["name"] for event in trace if event["tid"] == 1}
    snapshot = json.loads((tmp_path / "run/memory/step-2/rank-0.json").read_text())
    assert snapshot["device"] == "cuda:0"
    assert snapshot["bytes_by_owner"]["weights"] > 0


def test_tf32_reaches_cublas(on_gpu):
    assert "tf32" in on_gpu(*TRAIN, "train.precision=tf32").work.split()


def test_a_model_moves_between_devices_and_is_scored_and_sampled(on_gpu):
    on_gpu(*TRAIN, "device=cpu", "train.stop_at=1", status=75)
    on_gpu(*TRAIN, "device=cuda")
    assert "flash_fwd" in on_gpu("eval", "run", "--data", "notes.jsonl", FUSED).work
    assert "product" in on_gpu("generate", "run", "--prompt", "a", "--max-tokens", 3, FUSED).work


def test_an_adapter_is_trained_and_merged_and_tasks_are_scored(on_gpu, tmp_path):
    on_gpu(*TRAIN, "device=cpu")
    item = {"ctx": "a note", "endings": ["a note", "a", "note", "a a"], "label": 0}
    (tmp_path / "items.jsonl").write_text(json.dumps(item))
    lora = ["lora.rank=4", "lora.dropout=0.1", "train.steps=2", "out=tuned", FUSED]
    on_gpu("train", "model.from=run", "data.train=notes.jsonl", *lora)
    assert (tmp_path / "tuned/adapter/adapter_model.safetensors").exists()
    assert "flash_fwd" in on_gpu("eval", "run", "--task", "hellaswag=items.jsonl", FUSED).work


def test_a_step_waits_once_whatever_its_micro_batches_and_layers(on_gpu):
    def waits(steps):
        settings = ["train.micro_batch=1", "model.num_hidden_layers=5"]
        settings += ["optim.offload=true", "data.attend=document"]
        work = on_gpu(*TRAIN, *settings, f"train.steps={steps}", f"out={steps}").work
        return work.splitlines().count("wait 0") + work.count("wait cudaDeviceSynchronize")

    assert waits(5) - waits(2) == 3


def test_doctor_calls_every_op_on_the_gpu_and_notices_its_wrong_numbers(on_gpu):
    report = json.loads(on_gpu("doctor", "--json", status=1).stdout)
    assert report["cuda"]["usable"]
    assert [gpu["name"] for gpu in report["cuda"]["devices"]] == ["Mock GPU"]
    checks = [check for check in report["checks"] if check["device"] == "cuda"]
    assert {check["type"] for check in checks} == {"fp32", "bf16"}
    assert {check["form"] for check in checks} == {"fused", "portable"}
    assert [check for check in checks if check["ok"] or "failure" in check] == []


def test_an_old_driver_or_gpu_is_named(on_gpu):
    assert "runs CUDA up to 12.4" in on_gpu("plan", status=2, MOCK_CUDA_VERSION=12040).stderr
    plan = json.loads(on_gpu("plan", "--json", MOCK_CUDA_CAPABILITY=75).stdout)
    assert plan["chosen"]["train.precision"] == "fp32"
    mixed = on_gpu("plan", "train.precision=bf16-mixed", status=2, MOCK_CUDA_CAPABILITY=75)
    assert "has no bf16" in mixed.stderr
