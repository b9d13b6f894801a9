"""A line on standard error, for work that turns out to be long."""

import sys
import threading
from typing import Self

from . import _settings

_QUIET_SECONDS = 2.0


class Progress:
    """Silent at first. Then it shows the count, whether or not that has moved."""

    def __init__(self, doing: str, total: int) -> None:
        self._doing, self._total, self._done = doing, total, 0
        self._is_shown = False
        self._lock = threading.Lock()
        self._timer = threading.Timer(_QUIET_SECONDS, self._start_showing)

    def __enter__(self) -> Self:
        if self._total and _settings.get("progress"):
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._timer.ident:
            self._timer.join()
        if self._is_shown and sys.stderr.isatty():
            print(file=sys.stderr)

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            # A log gets a line for each tenth.
            is_due = self._done * 10 // self._total > (self._done - 1) * 10 // self._total
            if self._is_shown and (is_due or sys.stderr.isatty()):
                self._show()

    def _start_showing(self) -> None:
        with self._lock:
            self._is_shown = True
            self._show()

    def _show(self) -> None:
        line = f"tilewright: {self._doing}: {self._done} of {self._total}"
        text = f"\r{line}" if sys.stderr.isatty() else f"{line}\n"
        print(text, end="", file=sys.stderr, flush=True)
