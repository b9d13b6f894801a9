"""The wheel and the CMake package, installed and used outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support import EXAMPLES, ROOT, run

BUILD = Path(shutil.which("ptoas")).resolve().parents[1]
TOOLS = ["pto-opt", "pto-pack", "pto-run", "ptoas"]

pytestmark = pytest.mark.skipif(
    not (BUILD / "CMakeCache.txt").exists(), reason="test_install needs a build tree"
)


def cached(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def compiler(build):
    (file,) = build.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")
    return re.search(r'CMAKE_CXX_COMPILER "(.*)"', file.read_text())[1]


def test_another_project_finds_the_package_and_links_to_it(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert sorted(each.name for each in prefix.iterdir()) == ["bin", "include", "lib"]
    assert sorted(each.name for each in (prefix / "bin").iterdir()) == TOOLS
    for file in prefix.rglob("*.cmake"):
        assert f"{ROOT}/" not in file.read_text(), file

    project, build = shutil.copytree(EXAMPLES / "embed", tmp_path / "embed"), tmp_path / "build"
    run("cmake", "-G", "Ninja", "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    kernel = EXAMPLES / "scale_rows.pto"
    assert "set_flag(PIPE_MTE2, PIPE_V" in run(build / "embed", kernel, "a3").stdout
    assert "scale_rows_launch" in run(build / "embed", kernel, "sm_90").stdout
    refused = run(build / "embed", kernel, "a9", check=False)
    assert refused.returncode == 1 and "unknown architecture 'a9'" in refused.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if not shutil.which("ccache") or "ccache" not in cached("CMAKE_CXX_COMPILER_LAUNCHER"):
        pytest.skip("test_install needs ccache, to build the wheel from the build tree's objects")
    folder = tmp_path_factory.mktemp("dist")
    flags = ["--wheel", "--no-isolation", f"-Cbuild-dir={ROOT / 'build-wheel'}", "-o", folder]
    flags.append(f"-Ccmake.define.TILEWRIGHT_UNITY={cached('TILEWRIGHT_UNITY')}")
    subprocess.run([sys.executable, "-m", "build", ROOT, *flags], check=True)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def user(wheel, tmp_path_factory):
    """Runs a command in an environment that holds the wheel and its two dependences alone."""
    home = tmp_path_factory.mktemp("user")
    venv = home / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-index", "--no-deps", wheel)
    (site,) = venv.glob("lib/*/site-packages")
    for module in (np, ml_dtypes):
        folder = Path(module.__file__).parent
        for each in folder.parent.glob(f"{folder.name}*"):
            (site / each.name).symlink_to(each)
    shutil.copytree(EXAMPLES, home / "docs/examples")

    def run_as_user(*command):
        environment = {"PATH": str(venv / "bin"), "HOME": str(home)}
        result = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run_as_user.home = home
    return run_as_user


def test_the_wheel_is_small_and_holds_no_libraries_or_headers(wheel):
    assert wheel.stat().st_size < 40e6
    names = zipfile.ZipFile(wheel).namelist()
    assert [each for each in names if re.search(r"\.(a|h|inc|td|cmake|pyc)$", each)] == []
    assert sorted(Path(each).name for each in names if "/scripts/" in each) == TOOLS


def test_the_wheel_serves_later_pythons_wherever_nanobind_has_a_stable_abi(wheel):
    assert ("-cp312-abi3-" if sys.version_info >= (3, 12) else "-cp311-cp311-") in wheel.name


def test_pip_builds_with_the_compiler_that_make_takes(wheel):
    assert compiler(ROOT / "build-wheel") == compiler(BUILD)


def test_the_wheel_needs_only_the_c_and_cxx_runtimes(user):
    venv = user.home / "venv"
    modules = list(venv.glob("lib/*/site-packages/tilewright/**/*.so"))
    assert len(modules) == 2
    for file in [*modules, *(venv / "bin" / tool for tool in TOOLS)]:
        needed = re.findall(r"^\s*(lib[\w+]+)\.so", run("ldd", file).stdout, re.M)
        assert set(needed) <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "libstdc++"}


def test_the_installed_commands(user):
    kernel = "docs/examples/attention.pto"
    assert "TMATMUL" in user("ptoas", kernel, "--enable-insert-sync")
    assert "attention_launch" in user("ptoas", kernel, "--pto-arch=sm_90")
    assert "addr = " in user("pto-opt", kernel, "--pto-plan-memory")
    checked = ["docs/examples/scale_rows.pto", "--enable-insert-sync", "--check-sync"]
    assert user("pto-run", *checked) == run("pto-run", ROOT / checked[0], *checked[1:]).stdout
    (user.home / "in.csv").write_text("id,lower,upper,size\na,0,1,4\nb,1,2,4\n")
    assert user("pto-pack", "--capacity=4", "--input=in.csv").endswith("a,0,1,4,0\nb,1,2,4,0\n")
    assert len({user(tool, "--version") for tool in TOOLS}) == 1


def test_the_installed_package_runs_the_readme(user):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    lazy = "import tilewright.numpy as tnp; print(int(tnp.arange(100_000).sum()), tw.__file__)"
    (script := user.home / "example.py").write_text(example + lazy)
    *_, total, path = user("python", script).split()
    assert total == "4999950000" and path.startswith(os.fspath(user.home))


def test_the_installed_package_names_a_missing_extra(user):
    script = (
        "import tilewright as tw, tilewright.numpy as tnp\n"
        "for use in (lambda: tnp.ones(3, device='cuda'), lambda: tnp.placement(tnp.ones(3))):\n"
        "    try: use()\n"
        "    except tw.Error as error: print(error)"
    )
    cuda, torch = user("python", "-c", script).splitlines()
    assert "tilewright[cuda]" in cuda and "tilewright[torch]" in torch
