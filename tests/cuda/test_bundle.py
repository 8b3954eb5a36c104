"""The bundle works beside nothing but PyTorch's wheel."""

import json
import re


def test_it_passes_its_own_check_on_the_cpu(run):
    printed = run("check", "device=cpu", "--shape", "tiny").stdout
    assert re.findall(r"^(\w+) +passed", printed, re.M) == [
        "doctor",
        "ops",
        "cases",
        "runs",
        "ranks",
        "bench",
    ]
    assert "llama-adamw: ok" in printed
    assert "compile-fp32" in printed


def test_its_check_fails_without_the_gpu_that_it_is_for(run):
    assert "device=cuda cannot be used" in run("check", "--only", "doctor", status=1).stdout


def test_it_is_built_for_two_generations_of_gpus(run):
    report = json.loads(run("ingot", "doctor", "--json").stdout)
    assert report["cuda"]["built"]
    assert report["cuda"]["architectures"] == "sm_80 sm_90"
    assert report["cuda"]["toolkit"] == "13.0"
    assert report["libraries"]["libtorch"].startswith("2.11")


def test_it_loads_nothing_from_where_it_was_built(run, bundle):
    log = run("ingot", "--version", LD_DEBUG="libs").stderr
    process = re.search(r"(\d+):\s+calling init: \S+libtorch_cuda", log)[1]
    loaded = re.findall(rf"\b{process}:\s+calling init: (\S+)", log)
    foreign = [
        path
        for path in loaded
        if not path.startswith((str(bundle), "/lib", "/usr/lib")) and "site-packages" not in path
    ]
    assert str(bundle / "lib/libstdc++.so.6") in loaded
    assert foreign == []


def test_without_the_wheel_it_says_what_to_install(run):
    assert "pip install torch==2.11" in run("ingot", status=1, PYTHON="false").stderr
