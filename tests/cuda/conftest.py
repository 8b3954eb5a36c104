import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """Built, and unpacked in an empty folder. PYTHON then has the wheel and nothing else."""
    if not os.environ.get("CI") and not os.environ.get("INGOT_TEST_BUNDLE"):
        pytest.skip("builds against PyTorch's CUDA wheel: runs in CI, or with INGOT_TEST_BUNDLE=1")
    if os.uname().machine != "x86_64":
        pytest.skip("the bundle is for x86-64 Linux")
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run([ROOT / "scripts/bundle", "--quick", folder / "bundle.tar.gz"], check=True)
    subprocess.run(["tar", "-xzf", "bundle.tar.gz"], cwd=folder, check=True)
    return folder / "ingot-cuda"


@pytest.fixture
def run(bundle, tmp_path):
    """Runs one of the bundle's scripts in a bare environment."""
    state = Path(os.environ.get("INGOT_HOME", ROOT / ".ingot")).absolute()
    bare = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(tmp_path),
        "PYTHON": str(state / "bundle/wheel/bin/python"),
        "CUDA_VISIBLE_DEVICES": "",
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # shortens each start
        "OMP_WAIT_POLICY": "passive",  # CI runs these tests on the core that the others leave
    }
    # For torch.compile, on a machine without a compiler of its own.
    bare["CXX"] = str((state / "bundle/wheel/bin/python").resolve().parent / "c++")

    def run_script(script, *arguments, status=0, **variables):
        done = subprocess.run(
            [bundle / script, *map(str, arguments)],
            cwd=tmp_path,
            env=bare | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run_script


@pytest.fixture
def on_gpu(run, bundle, tmp_path):
    notes = (json.dumps({"text": "a note " * (number % 20 + 1)}) for number in range(300))
    (tmp_path / "notes.jsonl").write_text("\n".join(notes))
    mock = bundle / "tests/mock"

    def ingot(*arguments, **options):
        """Returns the finished process, with the GPU's log as `work`."""
        log = tmp_path / "gpu.log"
        done = run(
            "ingot",
            *arguments,
            LD_LIBRARY_PATH=mock,
            LD_PRELOAD=mock / "libmock_runtime.so",
            MOCK_CUDA_LOG=log,
            **options,
        )
        done.work = log.read_text() if log.exists() else ""
        return done

    return ingot
