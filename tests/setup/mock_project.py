"""A tiny CMake project with ingot's real scripts, and a package manager that installs nothing."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 300

# All that the scripts may expect of a machine. The real package managers are not among them.
UTILITIES = """awk basename bash cat cksum cmp comm cp dirname env find flock head mkdir mv nproc
perl readlink rm sleep sort tail tee touch tr uname"""

CMAKE_LISTS = """cmake_minimum_required(VERSION 3.25)
set(CMAKE_CXX_COMPILER_FORCED ON)
project(mock LANGUAGES CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
execute_process(COMMAND "{stage}" configure)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_executable(ingot ${{sources}})
target_include_directories(ingot PRIVATE src)
add_custom_command(TARGET ingot POST_BUILD COMMAND "{stage}" link VERBATIM)
add_executable(unit tests/unit.cpp)
enable_testing()
add_test(NAME Unit COMMAND unit)
"""

MAIN = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "word.h"

int main(int argc, char** argv) {
  puts(kWord);
  fflush(stdout);
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "--fail") == 0) return 75;
    if (strcmp(argv[i], "--echo") == 0) {
      for (int c = getchar(); c != EOF; c = getchar()) putchar(c);
    } else {
      puts(argv[i][0] == '$' ? getenv(argv[i] + 1) : argv[i]);
    }
  }
}
"""

# Records that a stage of the set-up was reached, and waits there while a test holds it.
STAGE = """#!/bin/sh
echo "$1" >> {control}/stages
while [ -e {control}/hold-"$1" ]; do sleep 0.02; done
"""

PACKAGE_MANAGER = """#!/bin/sh
[ "$1 $2 $3 $5" = "env create --prefix --file" ] || exit 64
echo "Solving; this line must not reach stdout"
cat > /dev/null
if read -r line < "$6" && [ "$line" = unsolvable ]; then echo "nothing provides x"; exit 1; fi
mkdir "$4" || exit
{stage} install
cp -R {tools} "$4/bin"
"""


def write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


class MockProject:
    def __init__(self, folder: Path, name: str = "checkout") -> None:
        self.root = folder / name
        self.control = folder / "control"
        self.path = folder / "path"
        self.env = {"PATH": str(self.path), "HOME": str(folder / "home"), "INGOT_CUDA": "0"}
        self._processes: list[subprocess.Popen[str]] = []

        tools = self.control / "tools"
        tools.mkdir(parents=True)
        for tool in ("c++", "cmake", "ctest", "ninja", "pytest", "python"):
            self.provide(tool)
        self.path.mkdir()
        for utility in UTILITIES.split():
            if found := shutil.which(utility):
                (self.path / utility).symlink_to(found)
        stage = self.control / "stage"
        write_script(stage, STAGE.format(control=self.control))
        write_script(self.path / "micromamba", PACKAGE_MANAGER.format(stage=stage, tools=tools))

        shutil.copytree(REPOSITORY / "scripts", self.root / "scripts")
        for file in ("ingot", "test", "pyproject.toml", ".clang-format", ".clang-tidy"):
            shutil.copy(REPOSITORY / file, self.root)
        self.write("environment.yml", "dependencies: [a]\n")
        self.write("environment-cuda.yml", "dependencies: [c]\n")
        self.write("environment-dev.yml", "dependencies: [b]\n")
        self.write("CMakeLists.txt", CMAKE_LISTS.format(stage=stage))
        self.write("src/main.cpp", MAIN)
        self.write("tests/unit.cpp", "int main() { return 0; }\n")
        self.set_word("one")

    def provide(self, tool: str) -> None:
        """Makes the mock environments forward a tool to the real one."""
        real = shutil.which(tool)
        assert real, f"{tool} is not on PATH; run these tests with ./test"
        write_script(self.control / "tools" / tool, f'#!/bin/sh\nexec {shlex.quote(real)} "$@"\n')

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def set_word(self, word: str) -> Path:
        """Sets the first line that the mock program prints."""
        return self.write("src/word.h", f'#pragma once\n\nconstexpr char kWord[] = "{word}";\n')

    def start(self, *arguments: str, program: str | Path = "ingot") -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [self.root / program, *arguments],
            cwd=self.control,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def run(
        self, *arguments: str, program: str | Path = "ingot", stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        return finish(self.start(*arguments, program=program), stdin)

    def count(self, stage: str) -> int:
        """How often the set-up has reached "install", "configure" or "link"."""
        log = self.control / "stages"
        return log.read_text().split().count(stage) if log.exists() else 0

    def start_and_hold(self, stage: str) -> subprocess.Popen[str]:
        """Starts the launcher, and returns once it is stopped at the stage."""
        (self.control / f"hold-{stage}").touch()
        process = self.start()
        self.wait_for(stage, process)
        return process

    def wait_for(self, stage: str, process: subprocess.Popen[str]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.count(stage):
            assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline, f"the set-up never reached {stage}"
            time.sleep(0.02)

    def release(self, stage: str) -> None:
        (self.control / f"hold-{stage}").unlink()

    def __enter__(self) -> "MockProject":
        return self

    def __exit__(self, *_: object) -> None:
        for hold in self.control.glob("hold-*"):
            hold.unlink()
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def finish(process: subprocess.Popen[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    stdout, stderr = process.communicate(stdin, timeout=PATIENCE_SECONDS)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
