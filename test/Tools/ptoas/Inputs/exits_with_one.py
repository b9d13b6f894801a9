"""Like `not`, but only a status of exactly 1 will do."""

import subprocess
import sys

sys.exit(subprocess.call(sys.argv[1:]) != 1)
