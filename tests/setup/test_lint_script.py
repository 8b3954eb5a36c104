"""scripts/lint finds faults, and its cache never hides one."""

import pytest
from mock_project import MockProject


@pytest.fixture
def project(tmp_path):
    with MockProject(tmp_path) as project:
        for tool in ("clang-format", "clang-tidy", "ruff", "mypy"):
            project.provide(tool)
        yield project


def lint(project, *names, fix=False):
    arguments = ["--fix"] * fix + [str(project.root / name) for name in names]
    return project.run(*arguments, program="scripts/lint")


def test_a_pass_is_remembered_until_an_included_header_changes(project):
    assert "1 to check" in lint(project, "src/main.cpp").stderr
    again = lint(project, "src/main.cpp")
    assert again.returncode == 0
    assert "0 to check" in again.stderr

    header = project.root / "src/word.h"
    header.write_text(header.read_text() + "void BadName();\n")
    for name in ("src/main.cpp", "src/word.h"):
        result = lint(project, name)
        assert result.returncode == 1
        assert "invalid case style for function 'BadName'" in result.stdout


def test_a_pass_is_forgotten_when_the_checks_or_the_flags_change(project):
    project.write("tests/unit.cpp", "#ifdef BAD\nvoid BadName();\n#endif\nint main() {}\n")
    assert lint(project, "tests/unit.cpp", "src/main.cpp").returncode == 0

    cmake = (project.root / "CMakeLists.txt").read_text()
    project.write("CMakeLists.txt", cmake + "target_compile_definitions(unit PRIVATE BAD)\n")
    assert "BadName" in lint(project, "tests/unit.cpp").stdout

    checks = "Checks: readability-braces-around-statements\nWarningsAsErrors: '*'\n"
    project.write(".clang-tidy", checks)
    assert "inside braces" in lint(project, "src/main.cpp").stdout


def test_a_file_that_nothing_compiles_is_a_fault(project):
    project.write("src/unused.h", "#pragma once\n")
    result = lint(project, "src/unused.h")
    assert result.returncode == 1
    assert "no target compiles or includes" in result.stdout


def test_fix_formats_both_languages(project):
    names = ("tests/unit.cpp", "tests/helper.py")
    project.write(names[0], "int  main( ) {}\n")
    project.write(names[1], "x=1\n")
    assert "failed: ruff format, clang-format" in lint(project, *names).stderr
    lint(project, *names, fix=True)
    assert lint(project, *names).returncode == 0


def test_types_are_required_of_source_but_not_of_tests(project):
    for name in ("bench/untyped.py", "tests/untyped.py"):
        project.write(name, "def same(x):\n    return x\n")
    assert "failed: mypy" in lint(project, "bench/untyped.py").stderr
    assert lint(project, "tests/untyped.py").returncode == 0


def test_a_tensor_made_without_the_factory_is_a_fault(project):
    source = "namespace at {\nint zeros(int size);\n}\n\nint main() { return at::zeros(0); }\n"
    project.write("src/main.cpp", source)
    result = lint(project, "src/main.cpp")
    assert "src/main.cpp:5: at::zeros does not need a device" in result.stderr
    assert "failed: tensor factories" in result.stderr
