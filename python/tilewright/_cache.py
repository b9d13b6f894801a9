"""Compiled code on disk, shared by all processes of a user."""

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType

from . import _core, _settings

_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path | None:
    """None if there is to be no cache."""
    chosen = _settings.get("cache_dir")
    if chosen is not None:
        return Path(chosen) if chosen else None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "tilewright") if os.path.isabs(home) else None


def describe_files(package: Path, extension: ModuleType) -> str:
    """Changes with each edit of a package's Python files, and with each build of its extension."""
    files = [str(extension.__file__)]
    for parent, children, names in os.walk(package):
        # PyTorch has ten thousand headers.
        children[:] = set(children) - {"__pycache__", "include"}
        files += [os.path.join(parent, name) for name in names if name.endswith(".py")]
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, sorted(files))]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


@functools.cache
def describe_package() -> str:
    return f"{_core.version} {describe_files(Path(__file__).parent, _core)}"


def cached(inputs: Iterable[str], make: Callable[[], bytes]) -> bytes:
    """What `make` returns, which must depend on `inputs` alone.

    An entry starts with a digest of its key and contents, and appears whole or not at all. One
    that is damaged is made again. A cache that cannot be written only costs time.
    """
    home = folder()
    if home is None:
        return make()
    key = hashlib.sha256(repr(list(inputs)).encode()).hexdigest()

    def digest(contents: bytes) -> bytes:
        return hashlib.sha256(key.encode() + contents).digest()

    with contextlib.suppress(OSError):
        entry = (home / key).read_bytes()
        if entry[:_DIGEST_BYTES] == digest(entry[_DIGEST_BYTES:]):
            return entry[_DIGEST_BYTES:]
    contents = make()
    with contextlib.suppress(OSError):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, suffix=".tmp") as scratch:
            Path(scratch, key).write_bytes(digest(contents) + contents)
            Path(scratch, key).replace(home / key)
    return contents
