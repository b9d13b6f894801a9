"""generate.py SHAPE N: prints a kernel with at most four live tiles of 256 bytes."""

import sys

LOOP = "%c0 to %n step %c1"


def load(name):
    print(f"%{name} = pto.alloc_tile : !tile")
    print(f"pto.tload ins(%gm : !window) outs(%{name} : !tile)")


def store(name):
    print(f"pto.tstore ins(%{name} : !tile) outs(%gm : !window)")


def straight(n):
    for i in range(1, n):
        load(f"t{i}")
        store(f"t{i - 1}")


def nested(n):
    for i in range(1, n + 1):
        print(f"scf.for %i{i} = {LOOP} {{")
        load(f"t{i}")
        store(f"t{i}")
        print("scf.if %flag {")
    store("t0")
    print("}\n" * (2 * n))


def selects(n):
    for i in range(n):
        print(f"%t{i + 1} = arith.select %flag, %t{i}, %t{i} : !tile")
    store(f"t{n}")


def carried(n):
    load("other")
    print(f"%last:2 = scf.for %i = {LOOP} iter_args(%a0 = %t0, %b0 = %other)")
    print("-> (!tile, !tile) {")
    for i in range(n):
        print(f"%a{i + 1}, %b{i + 1} = scf.if %flag -> (!tile, !tile) {{")
        print(f"scf.yield %a{i}, %b{i} : !tile, !tile }} else {{")
        print(f"scf.yield %b{i}, %a{i} : !tile, !tile }}")
    print(f"scf.yield %a{n}, %b{n} : !tile, !tile }}")
    store("last#0")


print("""!tile = !pto.tile_buf<vec, 8x8xf32>
!window = !pto.partition_tensor_view<8x8xf32>
func.func @generated(%gm: !window, %n: index, %flag: i1) {
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index""")
load("t0")
shapes = {f.__name__: f for f in (straight, nested, selects, carried)}
shapes[sys.argv[1]](int(sys.argv[2]))
print("return }")
