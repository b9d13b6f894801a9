"""has_keys.py OLD NEW: fails unless NEW has each key of OLD, with the same type."""

import json
import sys
from pathlib import Path


def keys(value, path=""):
    yield path, type(value).__name__
    if isinstance(value, dict):
        for key, each in value.items():
            yield from keys(each, f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from keys(each, f"{path}[]")


old, new = (set(keys(json.loads(Path(path).read_text()))) for path in sys.argv[1:])
assert old <= new, old - new
