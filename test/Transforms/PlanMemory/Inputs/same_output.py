"""same_output.py N COMMAND...: fails unless N runs print the same bytes."""

import subprocess
import sys

outputs = {subprocess.check_output(sys.argv[2:]) for _ in range(int(sys.argv[1]))}
if len(outputs) != 1 or b"" in outputs:
    sys.exit(f"expected one output, but got {len(outputs)}")
