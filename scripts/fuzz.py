"""Runs the fuzzers of a build with TILEWRIGHT_FUZZ, on seeds cut from our own tests.

What they learn and find stays in BUILD/fuzz/NAME, and the next run goes on from it.
"""

import argparse
import hashlib
import io
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
#: Where lit's tools cut a test into inputs.
SEPARATOR = re.compile(rb"^(?:// -----|(?://|#)--- \S+)$", re.MULTILINE)


def pieces(*patterns: str) -> Iterator[bytes]:
    for pattern in patterns:
        for path in sorted(ROOT.glob(pattern)):
            for piece in SEPARATOR.split(path.read_bytes()):
                yield re.sub(rb"(?m)^\s*(//|# ).*\n", b"", piece).strip() + b"\n"


def programs() -> Iterator[bytes]:
    patterns = ("test/**/*.pto", "test/Graph/*.mlir", "docs/examples/*.pto", "docs/examples/*.mlir")
    return (piece for piece in pieces(*patterns) if b"func" in piece)


def tables() -> Iterator[bytes]:
    for piece in pieces("test/Tools/pto-pack/*.test"):
        yield piece
        yield piece.replace(b",", b'";"').replace(b"\n", b'"\r\n"')


def arrays() -> Iterator[bytes]:
    for array in (np.zeros((), "f4"), np.ones((2, 3), "f4"), np.ones((0, 1), "i1").T):
        for version in ((1, 0), (2, 0)):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, array, version)
            yield stream.getvalue()


#: For each fuzzer, its seeds and its longest input.
FUZZERS: dict[str, tuple[Callable[[], Iterator[bytes]], int]] = {
    "csv": (tables, 1024),
    "npy": (arrays, 512),
    "parser": (programs, 8192),
    "pipeline": (programs, 16384),
}


def fuzz(name: str, build: Path, seconds: int, flags: list[str]) -> bool:
    seeds, longest = FUZZERS[name]
    corpus, findings = (build / "fuzz" / name / folder for folder in ("corpus", "findings"))
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=60"]
    command = [str(build / "bin" / f"fuzz-{name}"), str(corpus), f"-artifact_prefix={findings}/"]
    return subprocess.run([*command, *limits, "-print_final_stats=1", *flags]).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", choices=FUZZERS, help="run just this fuzzer")
    parser.add_argument("--seconds", type=int, default=1800, help="for each fuzzer")
    parser.add_argument("--flag", action="append", default=[], help="one more for libFuzzer")
    options = parser.parse_args()
    names = [options.only] if options.only else FUZZERS
    failed = [n for n in names if not fuzz(n, options.build, options.seconds, options.flag)]
    for name in failed:
        print(f"error: see {options.build / 'fuzz' / name / 'findings'}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
