"""Reads the manual's pages, and runs their blocks in a scratch copy of the checkout.

A comment on the line before a block, which readers do not see, says more about it:

    <!-- needs: gpu, nvcc -->   It is skipped without these: gpu, nvcc, shared, torch or model.
    <!-- file: PATH -->         It equals that file of the checkout.
    <!-- excerpt: PATH -->      It is that file, with `...` for what is left out.
    <!-- save: NAME -->         It is written to that file, which a later block must use.
    <!-- output -->             It is what the block before it printed.
    <!-- tested by: PATH -->    It needs a build or an installation, so that file runs the like.
    <!-- diagram -->            It is a picture in text.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from manual_stand_ins import COMMANDS
from support import ROOT, SHARED, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?P<marks>(?: *<!--.*-->\n)*) *```(?P<kind>.*)\n(?P<text>(?:.*\n)*?) *```$", re.MULTILINE
)
MARKS = {"needs", "file", "excerpt", "save", "output", "tested by", "diagram"}


@dataclass(frozen=True)
class Block:
    place: str
    kind: str
    text: str
    marks: dict

    @property
    def needs(self):
        return frozenset(re.findall(r"\w+", self.marks.get("needs", "")))


def blocks_of(page):
    text = page.read_text()
    for found in BLOCK.finditer(text):
        line = text.count("\n", 0, found.start("kind")) + 1
        marks = dict(re.findall(r"<!-- *([^:\n]*?)(?:: *(.*?))? *-->", found["marks"]))
        yield Block(f"{page.name}:{line}", found["kind"], textwrap.dedent(found["text"]), marks)


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def spans_of(page):
    """The code in a page's running text and tables."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def shows(shown, actual):
    """Whether `shown` is `actual`, with `...` for any lines or for part of one.

    The source line and the caret under a diagnostic may be left out.
    """
    if not re.search(r"^ *\^$", shown, re.MULTILINE):
        actual = re.sub(r"^.*\n *\^\n", "", actual, flags=re.MULTILINE)
    pattern = "".join(
        r"(?:.*\n)*?"
        if line.strip() == "..."
        else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, actual.rstrip("\n") + "\n" if actual else "") is not None


def write_script(path, *command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


class Checkout:
    """A folder in which a reader follows one page."""

    def __init__(self, folder):
        self.root = folder / "checkout"
        self.namespace, self.printed = {}, ""
        shutil.copytree(ROOT / "docs", self.root / "docs")
        for entry in ROOT.iterdir():
            if not re.match(r"\.|build|dist$|docs$|tools$", entry.name):
                (self.root / entry.name).symlink_to(entry)
        (folder / "shared").symlink_to(SHARED)
        tools, venv, bench = (
            self.root / each for each in ("build/bin", ".venv/bin", "tools/bench")
        )
        for each in (tools.parent, venv, bench):
            each.mkdir(parents=True)
        tools.symlink_to(Path(shutil.which("ptoas")).parent)

        stand_in = [sys.executable, Path(__file__).with_name("manual_stand_ins.py")]
        for name in COMMANDS:
            write_script(venv / name, *stand_in, name)
        for script in (ROOT / "tools/bench").glob("*.py"):
            write_script(bench / script.name, *stand_in, "python", f"tools/bench/{script.name}")
        self.environment = os.environ | {
            "TILEWRIGHT_CPU_EXECUTOR": "",
            "PATH": os.pathsep.join([str(venv), str(tools), os.environ["PATH"]]),
            "MANUAL_PATH": os.environ["PATH"],
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
        }

    def shell(self, script, *flags):
        return subprocess.run(
            ["bash", "-e", "-o", "pipefail", *flags, "-c", script],
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )

    def follow(self, blocks):
        for block in blocks:
            try:
                self.check(block)
            except Exception as error:
                error.add_note(f"in the block at {block.place}")
                raise

    def check(self, block):
        marks, text = block.marks, block.text
        assert set(marks) <= MARKS, f"unknown marks: {set(marks) - MARKS}"
        if "file" in marks:
            assert text == (ROOT / marks["file"]).read_text(), f"it differs from {marks['file']}"
        elif "excerpt" in marks:
            source = (ROOT / marks["excerpt"]).read_text()
            assert shows(f"...\n{text}...\n", source), f"it is not in {marks['excerpt']}"
            if block.kind == "mlir":
                run("pto-opt", text=source)
        elif "save" in marks:
            (self.root / marks["save"]).write_text(text)
        elif "output" in marks:
            assert shows(text, self.printed), f"the output was:\n{self.printed}"
        elif "tested by" in marks and block.kind == "sh":
            assert (ROOT / marks["tested by"]).exists(), f"there is no {marks['tested by']}"
            self.run_sh(text, "-n")
        elif not ("diagram" in marks and block.kind == "text"):
            runner = getattr(self, f"run_{block.kind}", None)
            assert runner, f"nothing checks a block of kind '{block.kind}'"
            runner(text)

    def run_sh(self, text, *flags):
        result = self.shell(text, *flags)
        assert result.returncode == 0, f"{text}\nfailed with:\n{result.stdout}"
        self.printed = result.stdout

    def run_console(self, text):
        before, *steps = re.split(r"^\$ ", text, flags=re.MULTILINE)
        assert steps and not before, "a console block starts with a command"
        for step in steps:
            command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)
            result = self.shell(command)
            assert shows(shown, result.stdout), f"{command} printed:\n{result.stdout}"
            assert bool(result.returncode) == ("error:" in shown), f"wrong status from {command}"

    def run_python(self, text):
        # A kernel's source must be in a file.
        with tempfile.NamedTemporaryFile(
            "w", suffix=".py", dir=self.root.parent, delete=False
        ) as file:
            file.write(text)
        with contextlib.chdir(self.root), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(text, file.name, "exec"), self.namespace)
        self.printed = printed.getvalue()

    def run_mlir(self, text):
        run("pto-opt", text=text)
