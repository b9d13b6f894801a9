"""Settings, the progress line and autotuning."""

import re
import sys
import threading

import numpy as np
import pytest
import tilewright as tw
from launch_kernels import combine, project
from programs import Tensors, assert_rows_close, recorded
from support import ROOT
from tilewright import _cache, _progress, _settings

FLAGS = ("fusion", "autotune", "progress")
COUNTS = _settings.Limits._fields


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in (*FLAGS, *COUNTS):
        monkeypatch.delenv(_settings.VARIABLES[name], raising=False)


def current():
    return [_settings.get(name) for name in FLAGS]


def test_settings_nest_and_are_restored():
    with tw.settings(fusion=False, autotune=True):
        with pytest.raises(KeyError), tw.settings(fusion=True, progress=False):
            assert current() == [True, True, False]
            raise KeyError
        assert current() == [False, True, True]
    assert current() == [True, False, True]


def test_settings_stay_in_their_thread():
    seen = []
    with tw.settings(fusion=False):
        thread = threading.Thread(target=lambda: seen.append(_settings.get("fusion")))
        thread.start()
        thread.join()
    assert seen == [True]


@pytest.mark.parametrize("name", FLAGS)
@pytest.mark.parametrize(
    ("text", "value"), [("1", True), (" On ", True), ("0", False), ("FALSE", False), ("", None)]
)
def test_a_variable_gives_the_default_and_a_block_overrides_it(name, text, value, monkeypatch):
    monkeypatch.setenv(f"TILEWRIGHT_{name.upper()}", text)
    want = _settings.DEFAULTS[name] if value is None else value
    assert _settings.get(name) is want
    with tw.settings(**{name: not want}):
        assert _settings.get(name) is not want


def test_bad_settings_are_named(monkeypatch):
    with pytest.raises(TypeError, match=r"no setting 'fuse'.*'fusion'"), tw.settings(fuse=True):
        pass
    with pytest.raises(TypeError, match="'fusion' must be True or False"), tw.settings(fusion=0):
        pass
    monkeypatch.setenv("TILEWRIGHT_AUTOTUNE", "maybe")
    with pytest.raises(ValueError, match="TILEWRIGHT_AUTOTUNE must be 1 or 0, not 'maybe'"):
        _settings.get("autotune")


@pytest.mark.parametrize("name", COUNTS)
def test_counts_are_read_again_for_each_block(name, monkeypatch):
    assert getattr(_settings.current().limits, name) == _settings.DEFAULTS[name]
    with monkeypatch.context() as patch:
        patch.setenv(_settings.VARIABLES[name], " 12_000 ")
        with tw.settings(**{name: np.int64(0)}):
            assert getattr(_settings.current().limits, name) == 0
        assert getattr(_settings.current().limits, name) == 12000
    with tw.settings():
        assert getattr(_settings.current().limits, name) == _settings.DEFAULTS[name]


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ({"max_eager": 1}, TypeError, "did you mean 'max_eager_volume'"),
        ({"min_gpu_chunks": 1}, TypeError, "did you mean 'min_gpu_chunk'"),
        ({"min_cpu_chunk": 1.5}, TypeError, "'min_cpu_chunk' must be a whole number"),
        ({"min_cpu_chunk": True}, TypeError, "'min_cpu_chunk' must be a whole number"),
        ({"max_eager_volume": -1}, ValueError, "'max_eager_volume' must not be negative"),
        ({"cache_dir": 3}, TypeError, "'cache_dir' must be a path"),
    ],
)
def test_bad_values_are_refused(values, error, message):
    with pytest.raises(error, match=message), tw.settings(**values):
        pass


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("min_gpu_chunk", "-1", "TILEWRIGHT_MIN_GPU_CHUNK must be a whole number"),
        ("max_eager_volume", "8k", "TILEWRIGHT_MAX_EAGER_VOLUME must be a whole number.*'8k'"),
        ("fusion", "flase", "did you mean 'false'"),
    ],
)
def test_bad_variables_are_refused(name, text, message, monkeypatch):
    monkeypatch.setenv(_settings.VARIABLES[name], text)
    with pytest.raises(ValueError, match=message):
        _settings.get(name)


def test_an_unknown_variable_gets_a_warning(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_EAGER_VOLUME", "5")
    message = "TILEWRIGHT_EAGER_VOLUME is no setting; did you mean TILEWRIGHT_MAX_EAGER_VOLUME"
    with pytest.warns(UserWarning, match=message), tw.settings():
        assert _settings.current().limits.max_eager_volume != 5


def test_the_caches_folder_is_a_setting(tmp_path):
    with tw.settings(cache_dir=tmp_path):
        assert _cache.cached(["key"], lambda: b"contents") == b"contents"
    assert len(list(tmp_path.iterdir())) == 1


def test_the_docs_list_every_setting_with_its_default():
    section = (ROOT / "docs/python.md").read_text().partition("## Settings")[2]
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \| `(\w+)` \|", section, re.MULTILINE)
    declared = _settings.DEFAULTS.items()
    assert rows == [(name, _settings.VARIABLES[name], str(value)) for name, value in declared]


def test_a_program_takes_the_settings_of_its_recording_and_then_of_its_call(monkeypatch):
    seen = []
    monkeypatch.setattr(tw.Program, "_compile", lambda _: seen.append(current()) or (lambda: None))
    with tw.settings(fusion=False), tw.Program() as program:
        pass
    with tw.settings(fusion=True, autotune=True):
        program()
    assert seen == [[False, True, True]]


@pytest.fixture
def work(monkeypatch, capsys):
    """Counts to `total`, with the quiet time ending after `quiet` steps. Returns what is shown."""
    started = []

    class Timer:
        ident = None

        def __init__(self, seconds, action):
            self.start, self.cancel = lambda: started.append(action), started.clear

    def work(total, quiet):
        with _progress.Progress("sorting", total) as progress:
            for step in range(total):
                if step == quiet and started:
                    started.pop()()
                progress.advance()
        output = capsys.readouterr()
        assert not started and output.out == ""
        return output.err

    monkeypatch.setattr(threading, "Timer", Timer)
    return work


def test_short_work_shows_no_progress(work):
    assert work(5, quiet=5) == work(0, quiet=0) == ""


def test_a_log_gets_a_line_for_each_tenth(work):
    assert work(100, 75) == "".join(f"tilewright: sorting: {n} of 100\n" for n in (75, 80, 90, 100))


def test_a_terminal_gets_one_line(work, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert work(50, 48) == "".join(f"\rtilewright: sorting: {n} of 50" for n in (48, 49, 50)) + "\n"


def test_progress_can_be_turned_off(work):
    with tw.settings(progress=False):
        assert work(5, 0) == ""


def add_product(t):
    """y += x w, so that each extra run would show."""
    x, w = t.random((16, 4096), "bf16"), t.random((4096, 1024), "bf16", 1 / 64)
    y, link = t.random((16, 1024)), tw.empty((16, 1024), np.float32)
    project()[8](x, w, link, 4096, 1024)
    combine("add")[8](link, y, y, 1024)


@pytest.mark.gpu
def test_autotuning_leaves_tensors_as_they_were_and_is_cached(monkeypatch, tmp_path):
    from tilewright import _replay

    timed, time = [], _replay.stopwatch
    monkeypatch.setattr(_replay, "stopwatch", lambda *given: timed.append(1) or time(*given))
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    recorded(add_product, want := Tensors())()
    counts, results = [], []
    for _ in range(2):
        with tw.settings(autotune=True):
            recorded(add_product, got := Tensors("cuda"))()
        counts.append(len(timed))
        results.append(got.arrays()[-1])
    assert_rows_close(results[0], want.arrays()[-1], 2e-5)
    np.testing.assert_array_equal(*results)
    assert counts[0] == counts[1] > 1
