# shellcheck shell=bash
# Points a bundle's programs at its own libraries, and at those of the installed PyTorch wheel.
#   PYTHON  the Python that has the wheel (default: python3)
set -euo pipefail

bundle=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
python=${PYTHON:-python3}
wanted=$(cat "$bundle/torch-version")

refuse() {
  printf 'ingot: %s\n  fix: run "pip install torch==%s", or set PYTHON to a Python that has it\n' \
    "$1" "$wanted" >&2
  exit 1
}

# Importing torch would take seconds.
torch=$("$python" -c 'import importlib.util as u; print(u.find_spec("torch").origin)' 2>/dev/null) ||
  refuse "$python does not find PyTorch"
torch=$(dirname "$torch")
found=$(sed -n "s/^__version__ = '\(.*\)'/\1/p" "$torch/version.py")
[[ $found == "${wanted%.*}".*+cu13* ]] ||
  refuse "this bundle needs PyTorch ${wanted%.*} for CUDA 13, and $python has $found"

# launch PROGRAM [ARGUMENT...]
launch() {
  local libraries=$bundle/lib:$torch/lib:$torch/../nvidia/cu13/lib
  LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$bundle/bin/$1" "${@:2}"
}
