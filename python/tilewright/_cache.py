"""Compiled code on disk, shared by all processes of a user."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from . import _settings

_DIGEST_BYTES = hashlib.sha256().digest_size


def _folder() -> Path | None:
    """None if there is to be no cache."""
    chosen = _settings.get("cache_dir")
    if chosen is not None:
        return Path(chosen) if chosen else None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "tilewright") if os.path.isabs(home) else None


def cached(inputs: Iterable[str], make: Callable[[], bytes]) -> bytes:
    """What `make` returns, which must depend on `inputs` alone.

    An entry starts with a digest of its key and contents, and appears whole or not at all. One
    that is damaged is made again. A cache that cannot be written only costs time.
    """
    folder = _folder()
    if folder is None:
        return make()
    key = hashlib.sha256(repr(list(inputs)).encode()).hexdigest()

    def digest(contents: bytes) -> bytes:
        return hashlib.sha256(key.encode() + contents).digest()

    with contextlib.suppress(OSError):
        entry = (folder / key).read_bytes()
        if entry[:_DIGEST_BYTES] == digest(entry[_DIGEST_BYTES:]):
            return entry[_DIGEST_BYTES:]
    contents = make()
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, suffix=".tmp") as scratch:
            Path(scratch, key).write_bytes(digest(contents) + contents)
            Path(scratch, key).replace(folder / key)
    return contents
