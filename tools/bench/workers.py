"""Numbered tasks on forked processes, where a crash or a hang costs only its own task."""

import multiprocessing
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

#: Runs once in each new process, and gives the function that does a task.
Start = Callable[[], Callable[[int], Any]]


class Failure(NamedTuple):
    reason: str


def _serve(start: Start, pipe: Connection, parents_end: Connection) -> None:
    """An exception ends the process, since it may have left the GPU's context unusable."""
    # Otherwise this process would wait for ever if its parent were killed.
    parents_end.close()
    try:
        do = start()
        while True:
            pipe.send(do(pipe.recv()))
    except Exception as error:
        traceback.print_exc()
        pipe.send(Failure(f"{type(error).__name__}: {error}"))


class _Worker:
    def __init__(self, start: Start) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(start, theirs, self.pipe), daemon=True)
        self._process.start()
        theirs.close()

    def give(self, task: int, timeout: float) -> None:
        self.task, self.deadline = task, time.monotonic() + timeout
        self.pipe.send(task)

    def answer(self) -> Any:
        if not self.pipe.poll():
            return Failure("it timed out")
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return Failure(f"its process ended with status {self._process.exitcode}")

    def stop(self) -> None:
        self._process.kill()
        self.pipe.close()


def run_tasks(
    start: Start, count: int, *, processes: int, timeout: float, seconds: float
) -> Iterator[tuple[int, Any]]:
    """Each task's number with its answer or a `Failure`, as they end, for at most `seconds`."""
    end = time.monotonic() + seconds
    waiting = list(reversed(range(count)))
    busy: list[_Worker] = []
    try:
        while (waiting or busy) and time.monotonic() < end:
            while waiting and len(busy) < processes:
                busy.append(_Worker(start))
                busy[-1].give(waiting.pop(), timeout)
            soonest = min(end, *(worker.deadline for worker in busy))
            ready = wait([worker.pipe for worker in busy], soonest - time.monotonic())
            for worker in [w for w in busy if w.pipe in ready or w.deadline <= time.monotonic()]:
                task, answer = worker.task, worker.answer()
                if waiting and not isinstance(answer, Failure):
                    worker.give(waiting.pop(), timeout)
                else:
                    worker.stop()
                    busy.remove(worker)
                yield task, answer
    finally:
        for worker in busy:
            worker.stop()
