"""Checks the manual's commands that would build, install, test or benchmark, without running them.

Usage: python manual_stand_ins.py COMMAND [ARGUMENT...]
"""

import argparse
import os
import re
import runpy
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def expect(condition, message):
    if not condition:
        sys.exit(f"error: {message}")


def after(flag, words):
    return [words[i + 1] for i, word in enumerate(words) if word == flag]


def make(words):
    # An outer `make test` must not lend its flags, and `make` itself must be the real one.
    environment = {"PATH": os.environ["MANUAL_PATH"]}
    os.execvpe("make", ["make", "--dry-run", "-C", str(ROOT), *words], environment)


def pytest(words):
    for word in words:
        expect("/" not in word or Path(word.partition("::")[0]).exists(), f"there is no {word}")
    conftest = (ROOT / "test/python/conftest.py").read_text()
    for marker in after("-m", words):
        expect(f'"{marker}": (' in conftest, f"there is no marker {marker}")


def pip(words):
    expect(words[:1] == ["install"], "only `pip install` has a check")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for extras in re.findall(r"\[([\w,]+)\]", " ".join(words)):
        for extra in extras.split(","):
            expect(extra in project["optional-dependencies"], f"there is no extra {extra}")


def cmake(words):
    for folder in after("-S", words):
        expect(Path(folder, "CMakeLists.txt").exists(), f"{folder} is no CMake project")


def benchmark(script, words):
    """Runs a benchmark until it has parsed its arguments."""
    from unittest import mock

    def then_stop(parse):
        def parse_and_stop(parser):
            parse(parser, words)
            sys.exit(0)

        return parse_and_stop

    parsers = {
        name: then_stop(getattr(argparse.ArgumentParser, name))
        for name in ("parse_args", "parse_intermixed_args")
    }

    for name in ("torch", "torch.nn", "torch.nn.attention"):
        sys.modules[name] = mock.MagicMock()
    sys.path[0] = str((ROOT / script).parent)
    with mock.patch.multiple(argparse.ArgumentParser, **parsers):
        runpy.run_path(str(ROOT / script), run_name="__main__")
    sys.exit(f"error: {script} parsed no arguments")


def python(words):
    if len(words) > 1 and words[0] == "-m" and words[1] in ("pip", "pytest"):
        COMMANDS[words[1]](words[2:])
    elif words and words[0].startswith("tools/bench/"):
        benchmark(words[0], words[1:])
    else:
        os.execv(sys.executable, [sys.executable, *words])


def wrapper(words):
    """A command that runs another, which is checked in its place."""
    start = next(i for i, word in enumerate(words) if word in COMMANDS or word.endswith(".py"))
    os.execvp(words[start], words[start:])


def refuse(words):
    sys.exit("error: this would change the machine or use the network; mark its block 'tested by'")


COMMANDS = {
    "cmake": cmake,
    "compute-sanitizer": wrapper,
    "make": make,
    "pip": pip,
    "pytest": pytest,
    "python": python,
    "python3": python,
    "taskset": wrapper,
    "torchrun": lambda words: python(["-m", "torch.distributed.run", *words]),
    **dict.fromkeys(["apt", "apt-get", "curl", "git", "sudo", "wget"], refuse),
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](sys.argv[2:])
