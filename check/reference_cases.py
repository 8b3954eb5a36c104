"""Compares ingot with the numbers that the original implementations gave."""

import array
import json
import math
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from check.program import CheckError, metric, require, run

Compared = tuple[str, Any, Any]  # a name, what ingot gave, and what is wanted


def read_tensors(path: Path) -> dict[str, tuple[list[int], list[float]]]:
    """The shapes and values of a file's fp32 tensors. A bundle's Python has no safetensors."""
    content = path.read_bytes()
    (size,) = struct.unpack_from("<Q", content)
    tensors = {}
    for name, entry in json.loads(content[8 : 8 + size]).items():
        if entry.get("dtype") == "F32":
            begin, end = (8 + size + offset for offset in entry["data_offsets"])
            tensors[name] = entry["shape"], array.array("f", content[begin:end]).tolist()
    return tensors


def leaves(name: str, got: Any, want: Any) -> Iterator[Compared]:
    """Each plain value within `want`, beside what `got` has in its place."""
    if isinstance(want, dict) and isinstance(got, dict):
        for key, value in want.items():
            yield from leaves(f"{name}.{key}", got.get(key), value)
    elif isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        for index, value in enumerate(want):
            yield from leaves(f"{name}[{index}]", got[index], value)
    else:
        yield name, got, want


@dataclass(frozen=True)
class Case:
    """A folder of tests/reference/cases."""

    folder: Path
    kind: str
    arguments: list[str]
    expect: dict[str, Any]
    rtol: float
    rows: dict[str, list[int]]  # of a tensor, the only ones that are compared

    @classmethod
    def all_in(cls, cases: Path) -> list[Self]:
        found = []
        for path in sorted(cases.absolute().glob("*/case.json")):
            case = json.loads(path.read_text())
            fields = case["kind"], case.get("args", []), case["expect"], case["rtol"]
            found.append(cls(path.parent, *fields, case.get("rows", {})))
        return found

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def runs_model(self) -> bool:
        """Otherwise it only rewrites files, and takes no device or kernels."""
        return "tensors" not in self.expect

    def faults(self, ingot: Path | str, settings: list[str]) -> list[str]:
        """Runs the case with these overrides, and says what is wrong."""
        try:
            run_case = self._train if self.kind == "train" else self._command
            values = run_case(ingot, settings)
        except CheckError as error:
            return [str(error)]
        return [
            f"{name} is {got}, not {want}"
            for name, got, want in values
            if not self._agree(got, want)
        ]

    def _train(self, ingot: Path | str, settings: list[str]) -> list[Compared]:
        values = []
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch) / "run"
            # To measure the peak would take as long as the case.
            command = ["train", "run.yaml", f"out={out}", "log.peak_flops=1e9", *settings]
            run(ingot, *command, folder=self.folder)
            for key, wanted in self.expect.items():
                logged = metric(out, key)
                require(len(logged) == len(wanted), f"{len(logged)} values of {key} were logged")
                for step, (got, want) in enumerate(zip(logged, wanted, strict=True), 1):
                    values.append((f"{key} of step {step}", got, want))
        return values

    def _command(self, ingot: Path | str, settings: list[str]) -> list[Compared]:
        known = set(self.expect) <= {"stdout", "tensors"}
        require(known, f"cannot compare {list(self.expect)}")
        with tempfile.TemporaryDirectory() as scratch:
            out = str(Path(scratch) / "out")
            arguments = [argument.replace("{out}", out) for argument in self.arguments]
            printed = run(ingot, *arguments, *settings, folder=self.folder)
            for written, wanted in self.expect.get("tensors", {}).items():
                self._require_tensors(Path(written.replace("{out}", out)), self.folder / wanted)
        if "stdout" not in self.expect:
            return []
        return list(leaves("stdout", json.loads(printed), self.expect["stdout"]))

    def _require_tensors(self, written: Path, wanted: Path) -> None:
        """The tolerance is relative to a tensor's largest value."""
        tensors = read_tensors(written)
        for name, (shape, want) in read_tensors(wanted).items():
            got_shape, got = tensors.get(name, (None, []))
            require(got_shape == shape, f"there is no fp32 tensor {name} of shape {shape}")
            width = len(want) // shape[0]
            limit = self.rtol * max(map(abs, want))
            for row in self.rows.get(name, range(shape[0])):
                places = range(row * width, (row + 1) * width)
                close = all(abs(got[place] - want[place]) <= limit for place in places)
                require(close, f"row {row} of {name} is off by more than {limit:.3g}")

    def _agree(self, got: Any, want: Any) -> bool:
        if isinstance(want, float) and isinstance(got, int | float):
            return math.fabs(got - want) <= self.rtol * math.fabs(want)
        return bool(want is None or got == want)
