"""The manual's commands run, and what it names exists. stand_ins.py has the commands' inputs."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import stand_ins
from harness import BINARY, ROOT, ingot
from pages import PAGES, anchors, blocks, commands, fenced, headings, links, prose
from writable_hub import Storage, WritableHub

# What each command of ingot gets after its own arguments. Also, a step that it names becomes the
# first, and a sweep keeps two seeds.
SHORT_RUN = (
    "train.steps=2 train.seq_len=128 train.batch_size=2 train.precision=fp32 schedule.warmup=0"
    " checkpoint.every=1 eval.max_documents=4 eval.max_words=20 threads=1 log.peak_flops=1e9"
)
SHORTENED = {
    "train": SHORT_RUN,
    "sweep": SHORT_RUN,
    "demo": SHORT_RUN,
    "bench": f"{SHORT_RUN} --steps 1",
    "generate": "--max-tokens 4",
}
RUNNABLE = re.compile(r"(\w+=\S+ )*(\./ingot|ingot|awk|cat|export|for|head|tail) ")

# The start of each command that is only checked, with the reason.
NOT_RUN = {
    r"\./test": "it is these tests",
    r"micromamba |cmake |ctest ": "it installs or builds",
    r"scripts/bundle|tar xzf ingot-cuda|ingot-cuda/": "tests/cuda builds and runs the bundle",
    r"build-mine/": "test_extension.py builds and runs the example",
    r"mpirun |sbatch ": "it needs a cluster",
    r"bench/|python -m bench\.": "it measures for minutes",
    r"tensorboard ": "it serves until it is stopped",
}
BENCHMARKS = {"bench/run": "compare", "bench/tokenize": "tokenizer_speed"}
FOLDERS = "bench|check|cmake|docs|examples|packaging|recipes|scripts|src|tests"


def each_page(wanted=prose):
    return pytest.mark.parametrize("page", list(filter(wanted, PAGES)), ids=lambda page: page.name)


def pages_with(language):
    return each_page(lambda page: blocks(page, language))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return stand_ins.make_models(tmp_path_factory.mktemp("models"))


@pytest.fixture
def hub(models, monkeypatch, tmp_path):
    """Also fills the working directory, which is the home too."""
    stand_ins.write_files(stand_ins.FILES, tmp_path)
    for name in ("recipes", "bench"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.setenv("HOME", str(tmp_path))
    with Storage() as storage, WritableHub(storage) as server:
        stand_ins.stock(server, models)
        server.token = "hf_secret"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", server.token)
        yield server


def shortening_function():
    call = f'command {shlex.quote(BINARY)} "$@"'
    cases = " ".join(f"{name}) {call} {more} ;;" for name, more in SHORTENED.items())
    return f"ingot() {{ case $1 in {cases} *) {call} ;; esac; }}"


def run(command, exports, hub):
    assert not re.search(r"(?<!hf)://|[\s=>'\"]/\w", command.replace(stand_ins.SITE, "here")), (
        f"`{command}` names a host or a path that has no stand-in"
    )
    short = command.replace("./ingot ", "ingot ").replace(stand_ins.SITE, hub.url)
    short = re.sub(r"(--vary seed=\d+,\d+)[\d,]*", r"\1", short)
    short = re.sub(r"(step-|--step )\d+", r"\g<1>1", short)
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", "\n".join([shortening_function(), *exports, short])],
        input=b"Hello\n",
        capture_output=True,
        timeout=300,
        check=False,
    )
    message = f"{command}\n{done.stderr.decode()}"
    assert done.returncode == 0, message
    assert "--restart trains it afresh" not in message, "an earlier command has the same `out`"


def assert_paths_exist(text):
    for path in re.findall(rf"(?<![\w/.$-])(?:{FOLDERS})/[\w./*-]*[\w/*]", text):
        assert list(ROOT.glob(path)), f"there is no {path}"


def assert_options_exist(command):
    """Of CMake and of the benchmarks, by their sources: a benchmark takes seconds to import."""
    build = "".join(path.read_text() for path in [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*")])
    for option in re.findall(r"-D(INGOT_\w+)", command):
        assert option in build, command
    if script := re.match(r"python -m bench\.(\w+)|(bench/\w+)", command):
        module = ROOT / f"bench/{script[1] or BENCHMARKS[script[2]]}.py"
        source = module.read_text() + (ROOT / "bench/commands.py").read_text()
        for flag in re.findall(r" (--[\w-]+)", command):
            assert f'"{flag}"' in source, command


@pages_with("sh")
def test_the_commands_of_a_page_work_in_their_order(page, hub):
    exports = []
    for command in commands(page):
        if any(re.match(pattern, command) for pattern in NOT_RUN):
            assert_paths_exist(command)
            assert_options_exist(command)
            if launched := re.search(r"(?:[ /]ingot train|train\.sbatch) (.*)", command):
                run(f"ingot plan {launched[1]}", exports, hub)
            continue
        assert RUNNABLE.match(command), f"add `{command}` to RUNNABLE, or to NOT_RUN with a reason"
        run(command, exports, hub)
        if command.startswith("export "):
            exports.append(command)


def test_no_command_is_passed_over_in_silence_and_no_excuse_is_stale():
    for page in PAGES:
        assert "```" not in prose(page), page.name
        for language, text in fenced(page):
            assert language in ("sh", "yaml", "python", "json", "cpp", "cmake", "text", "")
            if language != "sh":
                assert not re.search(r"(?m)^(\$ |\./)?ingot \w", text), f"mark as sh: {text}"
    shown = [command for page in PAGES for command in commands(page)]
    for pattern in NOT_RUN:
        assert any(re.match(pattern, command) for command in shown), pattern


@pages_with("yaml")
def test_the_run_files_of_a_page_plan(page, hub):
    for text in blocks(page, "yaml"):
        Path("shown.yaml").write_text(text, encoding="utf-8")
        assert json.loads(ingot("plan", "shown.yaml", "--json").stdout)["parameters"] > 0


@pages_with("python")
def test_the_python_of_a_page_runs(page, models):
    stand_ins.write_files(models["Qwen/Qwen3-0.6B"], "run/model")
    for text in blocks(page, "python"):
        exec(text, {})


@each_page()
def test_links_and_paths_lead_somewhere(page):
    for link in links(page):
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link
    assert_paths_exist(" ".join(re.findall(r"`([^`]+)`", prose(page))))


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES[1:]) <= listed


def test_every_key_that_a_page_names_is_in_the_reference():
    """test_commands.py holds the reference to the program."""
    keys = re.findall(r"(?m)^\| `(\w+\.[\w.]+)` \|", (ROOT / "docs/keys.md").read_text("utf-8"))
    example = "".join(path.read_text() for path in ROOT.glob("examples/extension/*.cpp"))
    added = re.findall(r'add_\w+<\w+>\("(\w+)"', example)
    sections = "|".join({key.split(".")[0] for key in keys})
    for page in PAGES:
        code = " ".join(re.findall(r"`([^`]+)`", prose(page)) + blocks(page, "sh"))
        for name in re.findall(rf"(?<![\w./-])(?:{sections})(?:\.\w+)+", code):
            if re.search(r"\.(safetensors|txt|jsonl?|yaml|cpp|h)$", name):
                continue
            if name.split(".")[1] in added:
                assert f'key("{name.split(".")[-1]}"' in example, f"{page.name}: {name}"
                continue
            name = re.sub(r"^optim\.groups\.\d+\.(?!match|role)", "optim.", name)
            name = re.sub(r"^(optim\.groups|data\.chat_variables|data\.train)\..*", r"\1", name)
            name = re.sub(r"^eval\.tasks\.\w+", "eval.tasks.NAME", name)
            assert any(f"{key}.".startswith(f"{name}.") for key in keys), f"{page.name}: {name}"


def test_the_reference_has_each_command_with_its_flags():
    def flags(text):
        return set(re.findall(r"--[a-z][a-z-]*", text)) - {"--help"}

    usages = [each for each in headings(ROOT / "docs/commands.md") if each.startswith("`")]
    shown = {re.match(r"`([\w-]+)", usage)[1]: flags(usage) for usage in usages}
    # The completion script has them all, where --help would take a start for each command.
    real = {}
    for cases, words in re.findall(r"case (.*)\n(.*)", ingot("completion", "fish").stdout):
        real |= dict.fromkeys(re.findall(r"'([\w-]+) flags'", cases), flags(words))
    assert shown == real
