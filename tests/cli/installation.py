"""Installs the build that is being tested, and builds programs against it."""

import os
import subprocess
from pathlib import Path

import pytest


def run_tool(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_folder():
    if "INGOT_BUILD" not in os.environ:
        pytest.skip("INGOT_BUILD does not name CMake's build folder; ./test sets it")
    return Path(os.environ["INGOT_BUILD"])


def install_and_move(folder):
    """Returns a prefix that is no longer where it was installed."""
    run_tool("cmake", "--install", build_folder(), "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def cached(name):
    """A variable of the build's CMake cache."""
    lines = (build_folder() / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


def configure(project, prefix):
    """With the compiler and the libraries that the build has."""
    options = [f"-DCMAKE_PREFIX_PATH={prefix};{Path(cached('INGOT_z_LIBRARY')).parents[1]}"]
    options += [f"-D{name}={cached(name)}" for name in ("CMAKE_CXX_COMPILER", "INGOT_TORCH")]
    run_tool("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *options)
