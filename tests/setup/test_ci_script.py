""".ci/run runs every part, and fails if any does."""

import shutil
import subprocess

import pytest
from mock_project import REPOSITORY, write_script

COMMANDS = [
    "./ingot --version",
    "./test pytest --version",
    "./test pytest tests/cuda",
    "./test pytest tests/cli/test_learning.py",
    "./test pytest --ignore=tests/cuda --ignore=tests/cli/test_learning.py",
    "./test ctest --show-only",
    "./test ctest",
    "scripts/lint",
]
STAND_IN = """#!/bin/sh
command=$(echo "$0" "$@" | sed 's/ --durations=.*//')
echo "ran $command"
[ "$command" != "$FAILING" ]
"""


@pytest.mark.parametrize("failing", ["", *COMMANDS])
def test_all_parts_run_and_any_failure_counts(tmp_path, failing):
    shutil.copytree(REPOSITORY / ".ci", tmp_path / ".ci")
    (tmp_path / "scripts").mkdir()
    for name in ("ingot", "test", "scripts/lint"):
        write_script(tmp_path / name, STAND_IN)
    command = ["env", f"FAILING={failing}", "bash", tmp_path / ".ci/run"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (1 if failing else 0)
    ran = [line[4:] for line in done.stdout.splitlines() if line.startswith("ran ")]
    assert sorted(ran) == sorted(COMMANDS)
