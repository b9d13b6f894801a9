import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import run
from tilewright._cache import cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_entry_is_made_once_for_its_inputs():
    assert cached(["a", "b"], lambda: b"first") == b"first"
    assert cached(["a", "b"], lambda: b"second") == b"first"
    assert cached(["ab", ""], lambda: b"third") == b"third"


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(damage, folder):
    cached(["a"], lambda: b"contents")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached(["a"], lambda: b"again") == b"again"
    assert cached(["a"], lambda: b"not again") == b"again"


def test_a_kill_while_writing_leaves_no_entry():
    script = (
        "import os, pathlib, tilewright._cache as cache\n"
        "def write(path, data): open(path, 'wb', 0).write(data[:40]); os.kill(os.getpid(), 9)\n"
        "pathlib.Path.write_bytes = write\n"
        "cache.cached(['a'], lambda: bytes(99))"
    )
    assert run(sys.executable, "-c", script, check=False).returncode == -signal.SIGKILL
    assert cached(["a"], lambda: b"whole") == b"whole"


def test_processes_can_share_it(folder):
    script = (
        "from tilewright._cache import cached\n"
        "for n in range(200): assert cached([str(n)], lambda: bytes(99 * n)) == bytes(99 * n)"
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run(sys.executable, "-c", script), range(4)))
    assert len(list(folder.iterdir())) == 200


@pytest.mark.parametrize("place", ["", os.devnull])
def test_it_works_with_no_place_to_write(place, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", place)
    assert [cached(["a"], lambda n=n: bytes([n])) for n in range(2)] == [b"\0", b"\1"]
