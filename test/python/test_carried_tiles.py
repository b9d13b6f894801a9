"""Each run of an automatic `alloc_tile` makes a new tile, whatever carries the old ones."""

import random

import numpy as np
import pytest
from support import launch, load_text, run

TILE = "!pto.tile_buf<vec, 1x8xf32>"
WINDOW = "!pto.partition_tensor_view<1x8xf32>"
CARRIED = 3


class Program:
    """Writes a random kernel over tiles of one number, and the same in Python."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pto, self.python, self.count = [], [], 0

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def say(self, depth, python, *pto):
        self.python.append("    " * depth + python)
        self.pto.extend(pto)

    def combine(self, depth, tiles):
        new, (a, b) = self.name(), self.random.choices(tiles, k=2)
        op, sign = self.random.choice([("tadd", "+"), ("tsub", "-")])
        self.say(
            depth,
            f"{new} = {a} {sign} {b} + 1",
            f"%{new} = pto.alloc_tile : {TILE}",
            f"pto.{op} ins(%{a}, %{b} : {TILE}, {TILE}) outs(%{new} : {TILE})",
            f"pto.tadds ins(%{new}, %one : {TILE}, f32) outs(%{new} : {TILE})",
        )
        return [new]

    def branch(self, depth, tiles, counter):
        result, test = self.name(), self.name()
        self.say(
            depth,
            f"if {counter} % 3 == 1:",
            f"%{test}r = arith.remsi %{counter}, %c3 : index",
            f"%{test} = arith.cmpi eq, %{test}r, %c1 : index",
            f"%{result} = scf.if %{test} -> {TILE} {{",
        )
        (new,), kept = self.combine(depth + 1, tiles), self.random.choice(tiles)
        self.say(depth + 1, f"{result} = {new}", f"scf.yield %{new} : {TILE}")
        self.say(depth, f"else: {result} = {kept}", f"}} else {{ scf.yield %{kept} : {TILE} }}")
        return [result]

    def loop(self, depth, tiles, trips):
        counter, first = self.name(), self.random.choices(tiles, k=CARRIED)
        carried, results = ([self.name() for _ in first] for _ in range(2))
        types = ", ".join([TILE] * CARRIED)
        pairs = ", ".join(f"%{a} = %{b}" for a, b in zip(carried, first, strict=True))
        self.say(depth, f"{', '.join(carried)} = {', '.join(first)}")
        self.say(
            depth,
            f"for {counter} in range({trips}):",
            f"%{', %'.join(results)} = scf.for %{counter} = %c0 to %{trips} step %c1 "
            f"iter_args({pairs}) -> ({types}) {{",
        )
        inside = list(carried)
        for _ in range(self.random.randint(1, 3)):
            kind = self.random.random()
            if kind < 0.15 and depth == 0:
                inside += self.loop(depth + 1, inside, "c2")
            elif kind < 0.45:
                inside += self.branch(depth + 1, inside, counter)
            else:
                inside += self.combine(depth + 1, inside)
        last = self.random.choices(inside, k=CARRIED)
        self.say(
            depth + 1,
            f"{', '.join(carried)} = {', '.join(last)}",
            f"scf.yield %{', %'.join(last)} : {types} }}",
        )
        self.say(depth, f"{', '.join(results)} = {', '.join(carried)}")
        return results


def build(seed):
    program = Program(seed)
    results = program.loop(0, ["start"], "n")
    stores = [
        f"%row{i} = pto.partition_view %ys, offsets = [%c{i}, %c0], sizes = [%c1, %c8] "
        f": !pto.tensor_view<?x?xf32> -> {WINDOW}\n"
        f"pto.tstore ins(%{tile} : {TILE}) outs(%row{i} : {WINDOW})"
        for i, tile in enumerate(results)
    ]
    lines = [
        "func.func @carry(%y: !pto.ptr<f32>, %n: index) {",
        *(f"%c{i} = arith.constant {i} : index" for i in (0, 1, 2, 3, 8)),
        "%one = arith.constant 1.0 : f32",
        "%ys = pto.make_tensor_view %y, shape = [%c3, %c8], strides = [%c8, %c1] "
        ": !pto.tensor_view<?x?xf32>",
        f"%start = pto.alloc_tile : {TILE}",
        f"pto.texpands ins(%one : f32) outs(%start : {TILE})",
        *program.pto,
        *stores,
        "return }",
    ]

    def expected(trips):
        names = {"start": np.float32(1), "n": trips, "c2": 2}
        exec("\n".join(program.python), names)
        return [names[result] for result in results]

    return "\n".join(lines), expected


@pytest.mark.parametrize("seed", range(40))
def test_tiles_keep_their_values(seed, device, tmp_path):
    text, expected = build(seed)
    kernel = load_text(text, tmp_path)
    for trips in (0, 1, 2, 6):
        y = np.zeros((CARRIED, 8), np.float32)
        launch(kernel, 1, device, y, trips)
        assert y[:, 0].tolist() == expected(trips)


@pytest.mark.parametrize("seed", range(10))
def test_they_are_synchronised_and_become_code(seed):
    text, _ = build(seed)
    assert "TSTORE" in run("ptoas", text=text).stdout
    flags = ["--enable-insert-sync", "--check-sync", "--plan-goal=size"]
    assert run("pto-run", "-", "_", 5, *flags, text=text).stdout


def test_a_result_in_place_needs_no_second_tile():
    text = f"""
      func.func @sum(%first: {TILE}, %n: index) {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %sum = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> {TILE} {{
          %new = pto.alloc_tile : {TILE}
          pto.tadd ins(%old, %old : {TILE}, {TILE}) outs(%new : {TILE})
          scf.yield %new : {TILE}
        }}
        return
      }}"""
    rotated = run("pto-opt", "--pto-rotate-carried-tiles", text=text).stdout
    assert rotated.count("pto.alloc_tile") == 1
