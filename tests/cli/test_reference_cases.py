"""The numbers of the original implementations, under each setting that must not change them."""

import json

import pytest
from harness import REFERENCE, ingot, metrics

CASES = {
    path.parent: json.loads(path.read_text())
    for path in sorted(REFERENCE.glob("cases/*/case.json"))
}


def cases(kind):
    return [
        pytest.param(folder, case, id=folder.name)
        for folder, case in CASES.items()
        if case["kind"] == kind
    ]


@pytest.mark.parametrize(("folder", "case"), cases("train"))
@pytest.mark.parametrize(
    "setting",
    [
        "threads=auto",
        "train.micro_batch=1",
        "train.recompute=full",
        "train.kernels=reference",
        "train.micro_batch=3 train.loss_chunk=7 threads=3",
    ],
)
def test_training_gives_the_original_numbers(folder, case, setting):
    ingot("train", folder / "run.yaml", "out=run", *setting.split())
    for key, expected in case["expect"].items():
        assert metrics("run", key) == pytest.approx(expected, rel=case["rtol"])


@pytest.mark.parametrize(("folder", "case"), cases("command"))
def test_a_command_prints_the_original_numbers(folder, case):
    printed = json.loads(ingot(*case["args"], cwd=folder).stdout)
    assert printed == pytest.approx(case["expect"]["stdout"], rel=case["rtol"])


@pytest.mark.parametrize("processor", [{}, {"ONEDNN_MAX_CPU_ISA": "AVX2"}])
def test_mixed_precision_stays_near_fp32(processor, monkeypatch):
    for name, value in processor.items():
        monkeypatch.setenv(name, value)
    folder = REFERENCE / "cases/llama-adamw"
    ingot("train", folder / "run.yaml", "out=run", "train.precision=bf16-mixed")
    expected = CASES[folder]["expect"]["loss"]
    assert metrics("run", "loss") == pytest.approx(expected, rel=2e-3)
    assert metrics("run", "loss") != pytest.approx(expected, rel=1e-6)


def test_auto_precision_is_fp32_without_bf16_instructions(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX512_CORE")
    assert json.loads(ingot("plan", "--json").stdout)["chosen"]["train.precision"] == "fp32"
