"""Compares ingot with the numbers that the original implementations gave."""

import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from check.program import CheckError, metric, require, run


@dataclass(frozen=True)
class Case:
    """A folder of tests/reference/cases."""

    folder: Path
    kind: str
    arguments: list[str]
    expect: dict[str, Any]
    rtol: float

    @classmethod
    def all_in(cls, cases: Path) -> list[Self]:
        found = []
        for path in sorted(cases.absolute().glob("*/case.json")):
            case = json.loads(path.read_text())
            found.append(
                cls(path.parent, case["kind"], case.get("args", []), case["expect"], case["rtol"])
            )
        return found

    @property
    def name(self) -> str:
        return self.folder.name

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

    def _train(self, ingot: Path | str, settings: list[str]) -> list[tuple[str, Any, Any]]:
        values = []
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch) / "run"
            run(ingot, "train", "run.yaml", f"out={out}", *settings, folder=self.folder)
            for key, wanted in self.expect.items():
                logged = metric(out, key)
                require(len(logged) == len(wanted), f"{len(logged)} values of {key} were logged")
                for step, (got, want) in enumerate(zip(logged, wanted, strict=True), 1):
                    values.append((f"{key} of step {step}", got, want))
        return values

    def _command(self, ingot: Path | str, settings: list[str]) -> list[tuple[str, Any, Any]]:
        require(list(self.expect) == ["stdout"], f"cannot compare {list(self.expect)}")
        printed = json.loads(run(ingot, *self.arguments, *settings, folder=self.folder))
        return [(key, printed.get(key), want) for key, want in self.expect["stdout"].items()]

    def _agree(self, got: Any, want: Any) -> bool:
        if isinstance(want, float) and got is not None:
            return math.fabs(got - want) <= self.rtol * math.fabs(want)
        return bool(want is None or got == want)
