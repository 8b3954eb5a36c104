"""Finds tensors that are made from nothing outside src/params/tensors.cpp.

LibTorch's own factories default to the CPU. Code that calls them passes every test here, and then
fails on a GPU.
"""

import re
import sys
from pathlib import Path

FACTORY_FILE = Path("src/params/tensors.cpp")
FACTORIES = (
    r"(?:empty|zeros|ones|full|rand|randn|randint)(?:_strided|_permuted|_symint)?|randperm|arange"
    r"|range|linspace|logspace|eye|tensor|scalar_tensor|from_blob|for_blob|tri[lu]_indices"
    r"|\w+_window"
)
CALL = re.compile(rf"\b(?:at|torch)::(?:native::)?(?:{FACTORIES})\b(?=\s*[(<])")


def faults(path: Path) -> list[str]:
    if path.parts[0] != "src" or path == FACTORY_FILE:
        return []
    return [
        f"{path}:{number}: {call[0]} does not need a device\n"
        "  fix: use params/tensors.h, or a `new_` method of a tensor that is on the right one"
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        for call in CALL.finditer(line.partition("//")[0])
    ]


if __name__ == "__main__":
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    sys.exit("\n".join(found) or None)
