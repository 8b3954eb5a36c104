"""What `cmake --install` and the conda package give, and completion in each shell."""

import json
import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import ROOT, SMALL, ingot, metrics, refusal
from installation import cached, install_and_move, run_tool

RECIPE = ROOT / "packaging/conda/recipe.yaml"
SCRIPTS = {
    "bash": "share/bash-completion/completions/ingot",
    "zsh": "share/zsh/site-functions/_ingot",
    "fish": "share/fish/vendor_completions.d/ingot.fish",
}
# A line, and what a Tab makes of it.
COMPLETIONS = {
    "gen": "generate",
    "train --allow": "train --allow-change",
    "train optim.kron.prob_d": "train optim.kron.prob_decay=",
    "train seed=1 train.window.yarn_a": "train seed=1 train.window.yarn_alpha=",
    "train optim.name=sh": "train optim.name=shampoo",
    "plan train.precision=bf16-": "plan train.precision=bf16-mixed",
    "train data.train=boo": "train data.train=book.txt",
    "train boo": "train book.txt",
    "plan shakesp": "plan shakespeare",
    "recipes shakesp": "recipes shakespeare",
    "sweep --vary optim.name=sh": "sweep --vary optim.name=shampoo",
    "sweep --out optim.na": "sweep --out optim.na",
    "sweep --out boo": "sweep --out book.txt",
    "train --allow-change optim.na": "train --allow-change optim.name",
    "train checkpoint.upload=O": "train checkpoint.upload=O",
    "generate optim.na": "generate optim.na",
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install_and_move(tmp_path_factory.mktemp("install"))


def assert_trains_on_two_ranks(program, book):
    bare = {"PATH": "/usr/bin:/bin", "INGOT_CACHE": os.environ["INGOT_CACHE"], "HOME": "."}
    keys = [f"data.train={book}", *SMALL, "device=cpu", "threads=1", "out=ranks"]
    run_tool(program, "train", "--ranks", 2, *keys, env=bare)
    assert set(metrics("ranks", "ranks")) == {2}


def test_a_moved_installation_trains_without_an_active_environment(prefix, book):
    assert_trains_on_two_ranks(prefix / "bin/ingot", book)


def test_no_library_is_looked_for_in_the_working_directory(prefix):
    for program in (prefix / "bin/ingot", Path(os.environ["INGOT_BUILD"], "ingot")):
        if not program.read_bytes().startswith(b"\x7fELF"):
            pytest.skip("the program is not in ELF")
        dynamic = run_tool(cached("CMAKE_READELF"), "-d", program)
        folders = re.search(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)[1].split(":")
        assert [folder for folder in folders if not folder.startswith("/")] == ["$ORIGIN/../lib"]


def test_the_package_has_one_header_and_no_path_of_this_machine(prefix):
    headers = [path for path in (prefix / "include").rglob("*") if path.is_file()]
    assert headers == [prefix / "include/ingot/ingot.h"]
    files = list((prefix / "lib/cmake/ingot").iterdir())
    assert prefix / "lib/cmake/ingot/ingot-config.cmake" in files
    for file in files:
        assert not re.search(r'[\s";:]/\w+/', file.read_text()), file


def completed_on_a_terminal(shell, setup):
    """Types each line, a Tab and Enter, where `ingot` only prints its arguments."""
    typed = f"{setup}; ingot() {{ printf '<%s>\\n' \"$*\"; }}\n"
    typed += "".join(f"ingot {line}\t\n" for line in COMPLETIONS)
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environment = {"PATH": os.environ["PATH"], "TERM": "dumb", "HOME": ".", "INPUTRC": os.devnull}
    process = subprocess.Popen(shell, env=environment, start_new_session=True, **streams)
    try:
        os.write(ours, typed.encode())
        shown, lines = b"", []
        while len(lines) < len(COMPLETIONS):
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 65536)
            lines = re.findall(r"<([^%<>]+)>\r", shown.decode())
        return lines
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def completed_by_fish(script):
    program = f"source {shlex.quote(str(script))}"
    program += "".join(f"; complete -C 'ingot {line}'; echo %" for line in COMPLETIONS)
    answers = run_tool("fish", "--no-config", "-c", program).split("%\n")[:-1]
    for line, answer in zip(COMPLETIONS, answers, strict=True):
        start, _, last = line.rpartition(" ")
        # fish also offers words that only hold the typed letters somewhere.
        (word,) = re.findall(rf"(?m)^{re.escape(last)}\S*", answer) or [last]
        yield f"{start} {word}".strip()


@pytest.mark.usefixtures("book")
@pytest.mark.parametrize("shell", SCRIPTS)
def test_a_shell_completes_commands_flags_keys_values_recipes_and_files(prefix, shell):
    script = prefix / SCRIPTS[shell]
    assert "optim.kron.prob_decay=" in script.read_text()
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    if shell == "fish":
        lines = list(completed_by_fish(script))
    elif shell == "bash":
        setup = f"source {shlex.quote(str(script))}"
        lines = completed_on_a_terminal(["bash", "--norc", "--noprofile", "-i"], setup)
    else:
        setup = f"fpath+=({shlex.quote(str(script.parent))}); autoload compinit; compinit -u -D"
        lines = completed_on_a_terminal(["zsh", "-f", "-i"], setup)
    assert lines == list(COMPLETIONS.values())


def test_completion_takes_only_a_known_shell_and_a_plain_name():
    assert ingot("completion", "bash", "--name", "my-ingot").stdout.endswith(" my-ingot\n")
    assert "bash, zsh or fish" in refusal("completion", "csh")
    assert "--name" in refusal("completion", "bash", "--name", "my ingot")


def test_the_conda_recipe_has_the_versions_of_the_project_and_of_its_environment():
    recipe = yaml.safe_load(RECIPE.read_text())
    assert f"VERSION {recipe['package']['version']} " in (ROOT / "CMakeLists.txt").read_text()
    listed = recipe["requirements"]["build"] + recipe["requirements"]["host"]
    plain = {each for each in listed if isinstance(each, str) and "${{" not in each}
    wanted = set()
    for package in yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]:
        name, version, *build = package.split("=")
        if name not in ("ccache", "gtest"):
            wanted.add(" ".join([name, version.removesuffix(".*") + ".*", *build]))
    assert plain == wanted


@pytest.fixture
def conda_channel(tmp_path):
    """INGOT_TEST_CONDA is 1, or the output folder of an earlier rattler-build."""
    wanted = os.environ.get("INGOT_TEST_CONDA")
    if not wanted:
        pytest.skip("it builds all of ingot again; set INGOT_TEST_CONDA=1")
    if wanted != "1":
        return Path(wanted)
    variables = {"INGOT_GIT_URL": ROOT.as_uri(), "INGOT_CMAKE_ARGS": "-DINGOT_QUICK=ON"}
    command = ["rattler-build", "build", "--recipe", RECIPE, "--output-dir", tmp_path / "channel"]
    run_tool(*command, env=os.environ | variables)
    return tmp_path / "channel"


def test_the_conda_package_runs_in_a_new_environment_and_serves_an_extension(conda_channel, book):
    environment = Path("environment").absolute()
    packages = ["ingot", "cxx-compiler=2.0", "cmake", "ninja"]
    channels = ["-c", conda_channel.as_uri(), "-c", "conda-forge"]
    run_tool("micromamba", "create", "--yes", "--prefix", environment, *channels, *packages)
    program = environment / "bin/ingot"
    assert run_tool(program, "demo", "train.steps=2", "eval.max_words=5", "out=demo")
    assert json.loads(Path("demo/model/config.json").read_text())["model_type"] == "llama"

    inside = ["micromamba", "run", "--prefix", environment]
    run_tool(*inside, "cmake", "-S", ROOT / "examples/extension", "-B", "mine", "-G", "Ninja")
    run_tool(*inside, "cmake", "--build", "mine")
    assert "optim.lion.beta1" in run_tool(Path("mine/my-ingot").absolute(), "keys")

    moved = environment.rename(environment.with_name("moved"))
    assert_trains_on_two_ranks(moved / "bin/ingot", book)
