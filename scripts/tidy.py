"""Runs clang-tidy on every C++ file of a build, skipping those that have passed as they are.

Usage: python tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tilewright-tidy"


def read_dependences(build: Path) -> dict[str, list[Path]]:
    """By object file, the project's own files that went into it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    dependences = {}
    for entry in listing.strip().split("\n\n"):
        head, *files = entry.splitlines()
        paths = {(build / file.strip()).resolve() for file in files}
        dependences[head.partition(": #")[0]] = sorted(p for p in paths if p.is_relative_to(ROOT))
    return dependences


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    dependences = read_dependences(build)
    setup = subprocess.check_output([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes()
    CACHE.mkdir(parents=True, exist_ok=True)

    def check(entry: dict[str, str]) -> bool:
        words = shlex.split(entry["command"])
        key = hashlib.sha256(setup + entry["command"].replace(str(ROOT), "").encode())
        for path in dependences[words[words.index("-o") + 1]]:
            key.update(path.read_bytes())
        stamp = CACHE / key.hexdigest()
        if not stamp.exists():
            command = [
                TIDY,
                "--quiet",
                f"--config-file={ROOT / '.clang-tidy'}",
                "-p",
                str(build),
                entry["file"],
            ]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                print(result.stdout or result.stderr, end="", flush=True)
                return False
            stamp.touch()
        return True

    entries = json.loads((build / "compile_commands.json").read_text())
    # The build's own files are generated, but for those that join several of ours.
    foreign = (build, ROOT / ".venv")
    ours = [
        entry
        for entry in entries
        if "/Unity/" in entry["file"] or not any(map(Path(entry["file"]).is_relative_to, foreign))
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(check, ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
