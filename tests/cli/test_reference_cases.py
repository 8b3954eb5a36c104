"""The numbers of the original implementations, under each setting that must not change them."""

import json

import pytest
from harness import BINARY, REFERENCE, ingot, metrics

from check.reference_cases import Case

CASES = {case.name: case for case in Case.all_in(REFERENCE / "cases")}


# Cases that differ in the model. test_model_combinations.py has them on ranks too.
OF_MODELS = (
    "arch-",
    "moe-",
    "exoformer-",
    "recurrent-",
    "muon-ns-recurrent",
    "adamw-nesterov-normformer",
)


def cases(kind, prefix="", but=()):
    return [
        pytest.param(case, id=name)
        for name, case in CASES.items()
        if case.kind == kind
        and name.startswith(prefix)
        and not name.startswith(but)
        and case.runs_model
    ]


@pytest.mark.parametrize("case", cases("train", but=OF_MODELS))
@pytest.mark.parametrize(
    "setting",
    [
        "threads=auto",
        "train.micro_batch=3 train.loss_chunk=7 threads=3 train.recompute=2 train.kernels=portable",
        "--ranks 4 parallel.shard=2",
    ],
)
def test_training_gives_the_original_numbers(case, setting):
    assert case.faults(BINARY, setting.split()) == []


@pytest.mark.parametrize("case", cases("train", OF_MODELS))
@pytest.mark.parametrize(
    "setting", ["threads=auto", "train.micro_batch=1 train.recompute=full train.kernels=portable"]
)
def test_each_model_gives_the_original_numbers(case, setting):
    assert case.faults(BINARY, setting.split()) == []


@pytest.mark.parametrize("case", cases("train", ("arch-gpt2-document", "exoformer-recipe")))
def test_so_do_positions_and_anchors_in_shards(case):
    assert case.faults(BINARY, ["--ranks", "4", "parallel.shard=2"]) == []


@pytest.mark.parametrize("case", cases("train", ("llama-", "muon-ns", "ellis-default"), OF_MODELS))
@pytest.mark.parametrize(
    "setting",
    [
        "train.micro_batch=1 train.recompute=full --ranks 2",
        "train.recompute=selective --ranks 3",
        "train.kernels=reference",
    ],
)
def test_so_does_each_kind_of_update_under_the_other_settings(case, setting):
    assert case.faults(BINARY, setting.split()) == []


@pytest.mark.parametrize("case", cases("command"))
@pytest.mark.parametrize("setting", ["train.kernels=auto", "train.kernels=portable"])
def test_a_command_prints_the_original_numbers(case, setting):
    assert case.faults(BINARY, [setting]) == []


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.runs_model])
def test_a_command_writes_the_original_tensors(name):
    assert CASES[name].faults(BINARY, []) == []


@pytest.mark.parametrize(
    ("setting", "fault"), [("swap.noise=0.1", "row 0 of"), ("swap.pad_to=1", "of shape [448, ")]
)
def test_a_case_notices_a_wrong_tensor(setting, fault):
    assert fault in CASES["swap-mean"].faults(BINARY, [setting])[0]


@pytest.mark.parametrize(
    ("setting", "fault"),
    [("optim.lr=0.004", "loss of step 2"), ("train.steps=3", "3 values"), ("no=1", "status 2")],
)
def test_a_case_notices_a_wrong_run(setting, fault):
    assert fault in CASES["llama-adamw"].faults(BINARY, [setting])[0]


@pytest.mark.parametrize("processor", [{}, {"ONEDNN_MAX_CPU_ISA": "AVX2"}])
def test_mixed_precision_stays_near_fp32(processor, monkeypatch):
    for name, value in processor.items():
        monkeypatch.setenv(name, value)
    folder = REFERENCE / "cases/llama-adamw"
    ingot("train", folder / "run.yaml", "out=run", "train.precision=bf16-mixed")
    expected = CASES[folder.name].expect["loss"]
    assert metrics("run", "loss") == pytest.approx(expected, rel=2e-3)
    assert metrics("run", "loss") != pytest.approx(expected, rel=1e-6)


def test_auto_precision_is_fp32_without_bf16_instructions(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX512_CORE")
    assert json.loads(ingot("plan", "--json").stdout)["chosen"]["train.precision"] == "fp32"
