"""What PyPTO's fixed command line can reach."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import EXAMPLES, run

PYPTO_FLAGS = ["--enable-insert-sync", "--pto-level=level2", "--pto-arch", "a3"]
SCALE_ROWS = (EXAMPLES / "scale_rows.pto").read_text()


def ptoas(text, added, *flags):
    return subprocess.run(
        ["ptoas", *flags],
        input=text,
        capture_output=True,
        text=True,
        env={**os.environ, "PTOAS_FLAGS": added},
        check=False,
    )


def test_the_version_passes_the_gate():
    found = re.search(r"\bptoas\s+(\d+)\.(\d+)", run("ptoas", "--version").stdout)
    assert (int(found[1]), int(found[2])) >= (0, 77)


def test_code_is_synchronised_unless_a_flag_says_otherwise():
    default = run("ptoas", text=SCALE_ROWS).stdout
    assert default == run("ptoas", "--enable-insert-sync", text=SCALE_ROWS).stdout
    assert "set_flag" in default
    for flag in ("--disable-insert-sync", "--enable-insert-sync=false", "--emit-pto-ir"):
        assert "set_flag" not in run("ptoas", flag, text=SCALE_ROWS).stdout


def test_added_flags_win():
    barriers = ptoas(SCALE_ROWS, "--enable-inject-barrier-all-sync", *PYPTO_FLAGS)
    assert "pipe_barrier(PIPE_ALL)" in barriers.stdout
    assert "set_flag" not in barriers.stdout
    assert "overflow" in ptoas(SCALE_ROWS, "--capacity=vec=64", *PYPTO_FLAGS).stderr
    assert "needs an addr" in ptoas(SCALE_ROWS, "--pto-level=level3", *PYPTO_FLAGS).stderr


@pytest.mark.parametrize(
    ("added", "words"),
    [
        ("--no-such-flag", "no-such-flag"),
        ("--disable-insert-sync --enable-insert-sync", "mutually exclusive"),
        ("--plan-report=plan.txt", "or name a folder"),
    ],
)
def test_bad_added_flags_are_refused(added, words):
    result = ptoas(SCALE_ROWS, added)
    assert result.returncode == 1
    assert words in result.stderr


def test_a_folder_gets_a_page_for_each_kernel(tmp_path):
    folder = tmp_path / "all plans"
    added = f"--plan-report='{folder}'"

    def compile_as(name, *flags):
        text = SCALE_ROWS.replace("@scale_rows", f'@"{name}"')
        return ptoas(text, added, "--emit-pto-ir", *flags).returncode

    names = [f"kernel{i}" for i in range(12)] + ["index", "../<b>"]
    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(compile_as, names + names))
    assert compile_as("kernel0", "--capacity=vec=64") == 1

    index = (folder / "index.html").read_text()
    pages = re.findall(r"href='([^']+)'", index)
    assert sorted([*pages, "index.html"]) == sorted(path.name for path in folder.glob("*.html"))
    assert len(pages) == len(names)
    assert "../&lt;b&gt;" in index
    assert index.count("does not fit") == 1
    assert "kernel5" in (folder / "kernel5.html").read_text()


def test_kernels_of_one_name_from_two_sources_keep_their_pages(tmp_path):
    for name in ("a.pto", "b.pto"):
        (tmp_path / name).write_text(SCALE_ROWS)
        run("ptoas", tmp_path / name, f"--plan-report={tmp_path / 'plans'}")
    entries = json.loads((tmp_path / "plans" / "index.json").read_text())
    assert [entry["page"] for entry in entries] == ["scale_rows.html", "scale_rows-2.html"]


def test_an_overflow_names_the_users_variable_and_line():
    text = """
      !t = !pto.tile_buf<vec, 64x512xf32>
      func.func @k() {
        %one = arith.constant 1.0 : f32
        %scores_inline12__tile = pto.alloc_tile : !t loc("model.py":7:5)
        %0 = pto.alloc_tile : !t loc("model.py":7:5)
        %1 = pto.alloc_tile : !t loc("model.py":9:5)
        pto.texpands ins(%one : f32) outs(%scores_inline12__tile : !t) loc("model.py":7:5)
        pto.texpands ins(%one : f32) outs(%0 : !t) loc("model.py":7:5)
        pto.tadd ins(%0, %scores_inline12__tile : !t, !t) outs(%1 : !t) loc("model.py":9:5)
        pto.tmax ins(%0, %scores_inline12__tile : !t, !t) outs(%0 : !t) loc("model.py":10:5)
        return
      }"""
    lines = run("ptoas", *PYPTO_FLAGS, text=text, check=False).stderr.splitlines()
    assert re.match(r"model.py:9:5: error: vec overflow.*'scores'", lines[0])
    assert lines[1:4] == [
        "model.py:7:5: note: 'scores' (131072 bytes) is live there",
        "model.py:7:5: note: 'scores' (131072 bytes) is live there",
        "model.py:9:5: note: 'result of tadd' (131072 bytes) is live there",
    ]
