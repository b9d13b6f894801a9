import os
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).parent
shared = here.parent.parent / "shared"

config.name = "Tilewright"
config.test_format = lit.formats.ShTest()
config.suffixes = [".pto", ".mlir", ".test"]
config.excludes = ["Inputs", "fuzz", "python", "unit"]
config.test_source_root = str(here)
config.environment["PATH"] = os.pathsep.join(
    [config.tools_dir, config.llvm_tools_dir, os.environ["PATH"]]
)
config.substitutions += [
    ("%examples", str(here.parent / "docs" / "examples")),
    ("%shared", str(shared)),
    ("%plugin", config.plugin),
    ("%llvm_lib", config.llvm_lib_dir),
    ("%python", sys.executable),
]
if shared.is_dir():
    config.available_features.add("shared")
if Path(config.plugin).is_file():
    config.available_features.add("plugin")
