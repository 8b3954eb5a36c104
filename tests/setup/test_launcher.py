"""The promises of ./ingot and ./test."""

import os
import shutil
import signal

import pytest
import yaml
from mock_project import REPOSITORY, MockProject, finish, write_script


@pytest.fixture
def project(tmp_path):
    with MockProject(tmp_path) as project:
        yield project


@pytest.fixture(params=["flock", "perl"])
def either_lock(request, project):
    """The project on a machine that has only one of the two ways to lock a file."""
    if not (project.path / request.param).exists():
        pytest.skip(f"{request.param} is not installed")
    (project.path / {"flock": "perl", "perl": "flock"}[request.param]).unlink(missing_ok=True)
    return project


def test_first_call_sets_up_and_passes_arguments_input_and_status_through(project):
    result = project.run("a b", "", "--echo", "--fail", stdin="typed\n")
    assert (result.returncode, result.stdout) == (75, "one\na b\n\ntyped\n")
    assert "installing" in result.stderr
    assert "building" in result.stderr
    assert not list(project.root.glob(".ingot/builds/*/release/unit"))


def test_later_calls_are_silent_and_need_no_package_manager_or_build_tool(project):
    project.run()
    (project.path / "micromamba").unlink()
    shutil.rmtree(next(project.root.glob(".ingot/envs/*/bin")))
    project.write("src/.word.h.swp", "an editor's file")
    project.write("tests/unit.cpp", "not an input of the binary")
    result = project.run()
    assert (result.returncode, result.stdout, result.stderr) == (0, "one\n", "")


def test_without_a_package_manager_it_says_how_to_get_one(project):
    (project.path / "micromamba").unlink()
    result = project.run()
    assert (result.returncode, result.stdout) == (1, "")
    assert "install micromamba" in result.stderr


@pytest.mark.parametrize("name", ["mamba", "conda"])
def test_other_package_managers_serve_too(project, name):
    (project.path / "micromamba").rename(project.path / name)
    assert project.run().stdout == "one\n"


def test_a_package_manager_is_found_through_its_variable(project):
    project.env["CONDA_EXE"] = str((project.path / "micromamba").rename(project.control / "conda"))
    assert project.run().stdout == "one\n"


def test_it_runs_through_symlinks_from_a_path_with_spaces(tmp_path):
    with MockProject(tmp_path, "my checkout") as project:
        (tmp_path / "first link").symlink_to("my checkout/ingot")
        (project.path / "ingot").symlink_to(tmp_path / "first link")
        assert project.run(program=project.path / "ingot").stdout == "one\n"
    # conda-forge's compiler cannot live under such a path.
    assert list(tmp_path.glob("home/.cache/ingot/envs/*/.complete"))


def test_ingot_home_moves_all_state(project):
    project.env["INGOT_HOME"] = "relative"
    assert project.run().stdout == "one\n"
    assert list(project.control.glob("relative/envs/*/.complete"))
    assert not (project.root / ".ingot").exists()


def test_a_moved_checkout_gets_a_new_environment(project):
    project.run()
    project.root = project.root.rename(project.root.with_name("moved"))
    assert project.run().stdout == "one\n"
    assert project.count("install") == 2


def test_the_callers_toolchain_is_hidden_from_the_build_but_not_from_the_program(project):
    project.env |= {
        "CXX": "/no/such/compiler",
        "CXXFLAGS": "--no-such-flag",
        "LDFLAGS": "--no-such-flag",
        "CMAKE_TOOLCHAIN_FILE": "/no/such/file",
        "CDPATH": str(project.root),
        "root": "mine",
    }
    result = project.run("$CXX", "$root", "$PATH")
    assert result.stdout.splitlines() == ["one", "/no/such/compiler", "mine", str(project.path)]


def test_changed_added_and_removed_sources_are_built(project):
    project.run()
    project.set_word("two")
    assert project.run().stdout == "two\n"
    extra = project.write("src/extra.cpp", '#include <stdio.h>\nint extra = puts("extra");\n')
    assert project.run().stdout == "extra\ntwo\n"
    extra.unlink()
    assert project.run().stdout == "two\n"


@pytest.mark.parametrize(
    "name", ["README.md", "docs/a page.md", "cmake/options.cmake", "recipes/sizes/new.yaml"]
)
def test_docs_recipes_and_cmake_files_are_inputs(project, name):
    project.run()
    project.write(name, "# new\n")
    assert "rebuilding" in project.run().stderr


def test_a_source_replaced_by_an_older_file_is_built(project):
    project.run()
    os.utime(project.set_word("old"), (1e9, 1e9))
    assert project.run().stdout == "old\n"


def test_an_edit_during_a_build_is_built_by_the_next_call(project):
    first = project.start_and_hold("link")
    project.set_word("two")
    project.release("link")
    assert finish(first).stdout == "one\n"
    assert project.run().stdout == "two\n"


def test_an_edit_that_was_compiled_and_then_undone_does_not_stay_in_the_binary(project):
    first = project.start_and_hold("configure")
    project.set_word("two")
    (project.control / "hold-link").touch()
    project.release("configure")
    project.wait_for("link", first)
    project.set_word("one")
    project.release("link")
    assert finish(first).stdout == "two\n"
    assert project.run().stdout == "one\n"


@pytest.mark.parametrize("stage", ["install", "link"])
def test_concurrent_calls_set_up_once(either_lock, stage):
    project = either_lock
    first = project.start_and_hold(stage)
    others = [project.start() for _ in range(3)]
    for process in others:
        assert "waiting" in process.stderr.readline()
    project.release(stage)
    assert [finish(process).stdout for process in (first, *others)] == ["one\n"] * 4
    assert [project.count(name) for name in ("install", "configure", "link")] == [1, 1, 1]


@pytest.mark.parametrize("stage", ["install", "configure", "link"])
def test_a_killed_set_up_recovers(either_lock, stage):
    project = either_lock
    os.killpg(project.start_and_hold(stage).pid, signal.SIGKILL)
    project.release(stage)
    assert project.run().stdout == "one\n"
    assert project.count(stage) == 2


def test_a_build_that_outlives_its_launcher_keeps_the_lock(either_lock):
    project = either_lock
    project.start_and_hold("link").kill()
    second = project.start()
    assert "waiting" in second.stderr.readline()
    project.release("link")
    assert finish(second).stdout == "one\n"


def test_a_rebuild_and_a_new_environment_leave_a_running_job_alone(project):
    job = project.start("--echo")
    assert job.stdout.readline() == "one\n"
    (environment,) = project.root.glob(".ingot/envs/*/bin")
    (environment / "library").touch()

    project.set_word("two")
    assert project.run().stdout == "two\n"
    project.write("environment.yml", "dependencies: [c]\n")
    assert project.run().stdout == "two\n"

    assert project.count("install") == 2
    assert (environment / "library").exists()
    result = finish(job, "still here\n")
    assert (result.returncode, result.stdout) == (0, "still here\n")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("src/word.h", "#error a mistake\n", "word.h:1:2: error"),
        ("CMakeLists.txt", 'message(FATAL_ERROR "a mistake")\n', "a mistake"),
        ("environment.yml", "unsolvable\n", "nothing provides x"),
    ],
)
@pytest.mark.parametrize("built_before", [False, True])
def test_a_failure_shows_its_cause_and_runs_no_old_binary(
    project, name, text, message, built_before
):
    if built_before:
        project.run()
    original = (project.root / name).read_text()
    project.write(name, text)
    result = project.run()
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    project.write(name, original)
    assert project.run().stdout == "one\n"


def test_the_test_script_runs_both_suites_and_fails_if_either_does(project):
    check = (
        "import os\ndef test_binary():\n    assert os.system(os.environ['INGOT_BINARY']) == {}\n"
    )
    project.write("tests/test_mock.py", check.format(0))
    result = project.run(program="test")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "100% tests passed" in result.stdout
    assert "1 passed" in result.stdout

    project.write("tests/unit.cpp", "int main() { return 1; }\n")
    assert project.run(program="test").returncode == 1
    assert project.run("pytest", str(project.root / "tests"), program="test").returncode == 0

    project.write("tests/unit.cpp", "int main() { return 0; }\n")
    project.write("tests/test_mock.py", check.format(100))
    assert project.run(program="test").returncode == 1
    assert project.run("ctest", "-R", "Unit", program="test").returncode == 0
    assert project.run("ctest", "-R", "NoSuchTest", program="test").returncode != 0


def built_with_cuda(project):
    caches = project.root.glob(".ingot/builds/*/release/CMakeCache.txt")
    return sorted("INGOT_CUDA" in cache.read_text() for cache in caches)


def test_a_driver_or_the_variable_picks_a_cuda_build_beside_the_other(project):
    project.run()
    assert built_with_cuda(project) == [False]
    project.env["INGOT_CUDA"] = "1"
    assert "installing environment-cuda.yml" in project.run().stderr
    assert built_with_cuda(project) == [False, True]

    del project.env["INGOT_CUDA"]
    write_script(project.path / "nvidia-smi", "#!/bin/sh\necho 'GPU 0: Mock'\n")
    project.set_word("two")
    result = project.run()
    assert result.stdout == "two\n"
    (published,) = (
        b for b in project.root.glob(".ingot/builds/*/bin/ingot") if b"two" in b.read_bytes()
    )
    assert "INGOT_CUDA" in (published.parents[1] / "release/CMakeCache.txt").read_text()


def test_another_value_of_the_cuda_variable_is_refused(project):
    project.env["INGOT_CUDA"] = "yes"
    result = project.run()
    assert result.returncode == 1
    assert "INGOT_CUDA is 'yes'" in result.stderr


@pytest.mark.parametrize("other", ["environment-cuda.yml", "environment-bundle.yml"])
def test_the_environments_agree_on_all_but_libtorch_and_what_it_pins(other):
    def versions(name):
        packages = yaml.safe_load((REPOSITORY / name).read_text())["dependencies"]
        return {package.partition("=")[0]: package for package in packages}

    free = {"libtorch", "onednn", "libparquet"}
    if "bundle" in other:
        free |= {"libcurl", "libsentencepiece", "openmpi"}
    shared = {name: pin for name, pin in versions("environment.yml").items() if name not in free}
    assert shared.items() <= versions(other).items()


def test_building_the_tests_leaves_the_binary_of_running_ones_in_place(project):
    assert project.run().returncode == 0
    (binary,) = project.root.glob(".ingot/builds/*/bin/ingot")
    inode = binary.stat().st_ino
    assert project.run("ctest", "--show-only", program="test").returncode == 0
    assert binary.stat().st_ino == inode
