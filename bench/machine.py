"""What the benchmark needs to know about the machine."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

from bench.errors import BenchError


def processor_name() -> str:
    if sys.platform == "darwin":
        return _sysctl("machdep.cpu.brand_string")
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def gpu_name(ingot: Path) -> str:
    doctor = subprocess.run([ingot, "doctor", "--json"], stdout=subprocess.PIPE, check=False)
    cuda = json.loads(doctor.stdout)["cuda"]
    if not cuda["usable"]:
        raise BenchError(f"{cuda['problem']}; {cuda['fix']}")
    return str(cuda["devices"][0]["name"])


def physical_cores() -> int:
    """The cores that this process may use, with the threads of one core counted once."""
    if sys.platform == "darwin":
        return int(_sysctl("hw.physicalcpu"))
    cpus = os.sched_getaffinity(0)
    files = [Path(f"/sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list") for n in cpus]
    return len({file.read_text() if file.exists() else file for file in files})


def _sysctl(name: str) -> str:
    return subprocess.check_output(["/usr/sbin/sysctl", "-n", name], text=True).strip()
