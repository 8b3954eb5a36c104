"""Runs clang-tidy in parallel, and skips a source that has passed before with the same inputs.

`scripts/lint` calls this from the repository's root.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """One entry of compile_commands.json: a source, or a group that cmake/sources.cmake made."""

    source: Path
    compiler: str
    flags: tuple[str, ...]

    @functools.cached_property
    def files(self) -> frozenset[Path]:
        """The source and every project header that it can include, whatever the `#if`s say."""
        folders = [Path(flag[2:]) for flag in self.flags if flag.startswith("-I")]
        found: set[Path] = set()
        pending = [self.source]
        while pending:
            file = pending.pop()
            if file in found:
                continue
            found.add(file)
            for name in INCLUDE.findall(file.read_bytes()):
                candidates = (folder / os.fsdecode(name) for folder in (file.parent, *folders))
                pending += [path.resolve() for path in candidates if path.is_file()]
        return frozenset(found)


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        source = Path(entry["file"])
        compiler, *words = shlex.split(entry["command"])
        if not source.is_relative_to(build) or source.parent.name == "Unity":
            units.append(Unit(source, compiler, tuple(words[: words.index("-o")])))
    return units


def select_units(units: list[Unit], files: list[Path]) -> tuple[list[Unit], list[Path]]:
    """Returns units that cover the files between them, and the files that no unit reaches."""
    sources = {file for file in files if file.suffix == ".cpp"}
    selected = [unit for unit in units if unit.files & sources]
    unreached = []
    for file in files:
        if any(file in unit.files for unit in selected):
            continue
        if users := [unit for unit in units if file in unit.files]:
            selected.append(min(users, key=lambda unit: len(unit.files)))
        else:
            unreached.append(file)
    return selected, unreached


@functools.cache
def system_include_flags(compiler: str) -> list[str]:
    """Points clang at the headers that the real compiler uses, its intrinsics aside."""
    probe = [compiler, "-x", "c++", "-E", "-v", os.devnull]
    report = subprocess.run(probe, capture_output=True, text=True, check=True, env={}).stderr
    listing = report.partition("<...> search starts here:")[2].partition("End of search list")[0]
    flags = ["-nostdlibinc"]
    for line in listing.strip().splitlines():
        folder = Path(line.strip()).resolve()
        if "c++" in folder.parts:
            flags += ["-isystem", str(folder)]
        elif folder.is_dir() and not (folder / "stdarg.h").exists():
            flags += ["-idirafter", str(folder)]
    return flags


class Tidy:
    def __init__(self, environment: Path, cache: Path) -> None:
        self._environment = environment
        self._cache = cache
        # The packages' names and builds stand for all headers outside the project.
        packages = sorted(path.name for path in (environment / "conda-meta").glob("*.json"))
        version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self._tools = [*packages, *re.findall(r"version \S+", version)]

    def has_passed(self, unit: Unit) -> bool:
        return self._marker(unit).exists()

    def run(self, unit: Unit) -> bool:
        marker = self._marker(unit)
        result = subprocess.run(self._command(unit), capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or f"{unit.source}: {result.stderr}", end="", flush=True)
            return False
        if marker == self._marker(unit):  # Otherwise a file was edited meanwhile.
            self._cache.mkdir(parents=True, exist_ok=True)
            marker.touch()
        return True

    def _command(self, unit: Unit) -> list[str]:
        flags = [*unit.flags, *system_include_flags(unit.compiler)]
        # Warnings are the real compiler's job, and one instruction set shows all of a kernel.
        flags += ["-w", "-DHWY_COMPILE_ONLY_STATIC"]
        return [
            "clang-tidy",
            "--quiet",
            "--config-file=.clang-tidy",
            str(unit.source),
            "--",
            *flags,
        ]

    def _marker(self, unit: Unit) -> Path:
        files = [*sorted(file for file in unit.files if file.suffix != ".cxx"), Path(".clang-tidy")]
        contents = [f"{file} {hashlib.sha256(file.read_bytes()).hexdigest()}" for file in files]
        command = [word for word in self._command(unit) if word != str(unit.source)]
        key = "\n".join([*self._tools, *command, *contents])
        # Without these paths, all checkouts share the results.
        key = key.replace(str(self._environment), "").replace(str(Path.cwd()), "")
        return self._cache / hashlib.sha256(os.fsencode(key)).hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--environment", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    # The build that is linted has no CUDA, so only the emulated kernels are seen of it.
    files = [file.resolve() for file in args.files if file.suffix not in (".cu", ".cuh")]
    units, unreached = select_units(read_units(args.build), files)
    for file in unreached:
        print(f"{file}: no target compiles or includes this file")

    tidy = Tidy(args.environment, args.cache)
    pending = [unit for unit in units if not tidy.has_passed(unit)]
    print(f"{len(pending)} to check, {len(units) - len(pending)} unchanged", file=sys.stderr)
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(tidy.run, pending))
    return 0 if all(passed) and not unreached else 1


if __name__ == "__main__":
    sys.exit(main())
