"""Choosing a device, and `ingot doctor`, with a mock in the place of NVIDIA's driver."""

import json
import subprocess

import pytest
from harness import ROOT, SMALL, ingot, metrics, refusal


@pytest.fixture(scope="module")
def doctor():
    return json.loads(ingot("doctor", "--json").stdout)


@pytest.fixture(scope="module")
def driver_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = ROOT / "tests/cuda/mock_driver.cpp"
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture
def gpu(doctor, driver_folder, monkeypatch):
    if doctor["cuda"]["built"]:
        pytest.skip("tests/cuda covers a build with CUDA")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver_folder))


def test_doctor_checks_every_op_in_every_form_and_type(doctor):
    forms = {*doctor["cpu"]["instruction_sets"], "portable"}
    ops = {check["op"] for check in doctor["checks"]}
    assert {"attention", "head_loss", "adamw"} < ops
    assert {check["form"] for check in doctor["checks"]} == forms
    assert len(doctor["checks"]) == len(forms) * len(ops) * 2
    assert all(check["error"] <= check["limit"] for check in doctor["checks"])
    assert any(check["error"] > 0 for check in doctor["checks"])
    assert doctor["ok"]
    assert doctor["cuda"]["devices"] == []
    assert doctor["libraries"]["libtorch"].startswith("2.")


def test_asking_for_a_gpu_that_is_not_there_is_refused():
    message = refusal("plan", "device=cuda")
    assert "NVIDIA driver" in message
    assert "device=cpu" in message


def test_a_gpu_that_the_build_cannot_use_is_an_error_unless_the_cpu_is_chosen(gpu):
    message = refusal("plan")
    assert "Mock GPU" in message
    assert "INGOT_CUDA=1" in message
    ingot("plan", "device=cpu")
    report = ingot("doctor").stdout
    assert "Mock GPU: capability 9.0, 80.0 GB" in report
    assert "INGOT_CUDA=1" in report


def test_a_driver_that_does_not_start_is_named(gpu, monkeypatch):
    monkeypatch.setenv("MOCK_CUDA_INIT", "803")
    assert "a mock fault (error 803)" in refusal("plan")


@pytest.mark.parametrize("status", [100, 34], ids=["all hidden", "the toolkit's stub"])
def test_a_driver_without_gpus_leaves_the_cpu(gpu, monkeypatch, status):
    monkeypatch.setenv("MOCK_CUDA_INIT", str(status))
    assert json.loads(ingot("plan", "--json").stdout)["chosen"]["device"] == "cpu"


def test_tf32_on_a_cpu_is_fp32(book):
    for precision in ("fp32", "tf32"):
        ingot(
            "train",
            *SMALL,
            f"data.train={book}",
            f"out={precision}",
            f"train.precision={precision}",
        )
    assert metrics("tf32", "loss") == metrics("fp32", "loss")
