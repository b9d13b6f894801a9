"""Prints a short program with exponentially many paths: `calls`, `bounds` or `flags`."""

import sys

TILE = "!pto.tile_buf<vec, 8x8xf32>"


def calls() -> None:
    """Seven levels of functions, each of which calls the next 40 times."""
    for level in range(8):
        print(f"func.func {'private ' if level else ''}@f{level}() {{")
        if level < 7:
            print(f"func.call @f{level + 1}() : () -> ()\n" * 40)
        print("return\n}")


def bounds() -> None:
    """Loops that each start at, and step by, the counter of the one around them."""
    print(f"func.func @bounds(%i0: index) {{\n%t = pto.alloc_tile : {TILE}")
    for depth in range(40):
        print(f"scf.for %i{depth + 1} = %i{depth} to %i0 step %i{depth} {{")
    print(f"pto.tabs ins(%t : {TILE}) outs(%t : {TILE})")
    print("}\n" * 40 + "return\n}")


def flags() -> None:
    """Twenty flags, each set and taken under a condition of its own."""
    conditions = ", ".join(f"%c{i}: i1" for i in range(20))
    print(f"func.func @flags({conditions}) {{")
    for action in ("set", "wait"):
        for i in range(20):
            pipe = ("MTE2", "MTE3", "S")[i // 7]
            print(f"scf.if %c{i} {{")
            print(f"pto.{action}_flag[<PIPE_{pipe}>, <PIPE_V>, <EVENT_ID{i % 7}>]\n}}")
    print("return\n}")


{"calls": calls, "bounds": bounds, "flags": flags}[sys.argv[1]]()
