"""Lists the rows of FOLDER/verdicts.csv that give planned IR, but no C++.

Usage: conformance.py FOLDER
"""

import csv
import subprocess
import sys
from pathlib import Path


def main():
    folder = Path(sys.argv[1])
    with (folder / "verdicts.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["ours"] == "accept"]
    failures = 0
    for row in rows:
        flags = [flag for flag in row["flags"].split() if flag != "--emit-pto-ir"]
        command = ["ptoas", folder / row["file"], *flags]
        emitted = subprocess.run(command, capture_output=True, text=True, timeout=60)
        if emitted.returncode == 0:
            continue
        planned = subprocess.run([*command, "--emit-pto-ir"], capture_output=True, timeout=60)
        if planned.returncode == 0:
            print(emitted.stderr)
            failures += 1
    print(failures, "of", len(rows), "fail in the emitter")


if __name__ == "__main__":
    main()
