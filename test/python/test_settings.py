"""Settings, the progress line and autotuning."""

import sys
import threading

import numpy as np
import pytest
import tilewright as tw
from launch_kernels import combine, project
from programs import Tensors, assert_rows_close, recorded
from tilewright import _progress, _settings


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in _settings.DEFAULTS:
        monkeypatch.delenv(f"TILEWRIGHT_{name.upper()}", raising=False)


def current():
    return [_settings.get(name) for name in ("fusion", "autotune", "progress")]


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


@pytest.mark.parametrize("name", _settings.DEFAULTS)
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
    from tilewright._autotune import _Stopwatch

    timed, time = [], _Stopwatch.time
    monkeypatch.setattr(_Stopwatch, "time", lambda *given: timed.append(1) or time(*given))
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
