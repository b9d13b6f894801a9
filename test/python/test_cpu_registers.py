"""Random programs, in which the CPU target must not reuse a tile's memory too soon."""

import itertools
import random

import numpy as np
import pytest
from cpu_kernels import compute, tile_type

SIDE = 8
SHAPE = (SIDE, SIDE)
TILE, COLUMN, ONE = (tile_type(shape, "i32") for shape in (SHAPE, (SIDE, 1), (1, 1)))


class Writer:
    """Writes ops on tiles, and beside each a function that runs it on a dict of arrays."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"%v{n}" for n in itertools.count())

    def pick(self, scope, count):
        """Mostly recent values, so that many die."""
        return [self.random.choice(scope[-self.random.choice([2, 4, 99]) :]) for _ in range(count)]

    def simple(self, scope):
        r, t, u = itertools.islice(self.names, 3)
        a, b, c = self.pick(scope, 3)
        text, function = self.random.choice(
            [
                (f"{r} = arith.addi {a}, {b} : {TILE}", lambda a, b, c: a + b),
                (f"{r} = arith.subi {a}, {b} : {TILE}", lambda a, b, c: a - b),
                (f"{r} = arith.xori {a}, {b} : {TILE}", lambda a, b, c: a ^ b),
                (f"{r} = arith.bitcast {a} : {TILE} to {TILE}", lambda a, b, c: a),
                (f"{r} = tile.transpose {a} : ({TILE}) -> {TILE}", lambda a, b, c: a.T),
                (
                    f"{r} = tile.dot {a}, {b}, {c} : ({TILE}, {TILE}, {TILE}) -> {TILE}",
                    lambda a, b, c: a @ b + c,
                ),
                (
                    f"{r} = tile.mask {a} valid(%one, %all) else {b} : {TILE}",
                    lambda a, b, c: np.vstack([a[:1], b[1:]]),
                ),
                (
                    f"""{t} = tile.reduce add {a} along 1 : {TILE} to {COLUMN}
                    {r} = tile.broadcast {t} : ({COLUMN}) -> {TILE}""",
                    lambda a, b, c: a.sum(1, np.int32, keepdims=True),
                ),
                (
                    f"""{t} = tile.extract {a}, %one, %one : ({TILE}, index, index) -> {ONE}
                    {u} = tile.item {t} : ({ONE}) -> i32
                    {r} = tile.splat {u} : (i32) -> {TILE}""",
                    lambda a, b, c: a[1, 1],
                ),
            ]
        )

        def run(env):
            env[r] = np.broadcast_to(function(env[a], env[b], env[c]), SHAPE)

        return text, [r], run

    def region(self, scope, depth, count):
        """Its text, what it yields, and a function that returns the values of those."""
        scope, lines, steps = list(scope), [], []
        for _ in range(self.random.randint(0, 6)):
            if depth and self.random.random() < 0.35:
                write = self.random.choice([self.for_loop, self.while_loop, self.branch])
                text, results, step = write(scope, depth - 1, self.random.randint(1, 3))
            else:
                text, results, step = self.simple(scope)
            scope += results
            lines.append(text)
            steps.append(step)
        yielded = self.pick(scope, count)

        def run(env):
            for step in steps:
                step(env)
            return [env[name] for name in yielded]

        return "\n".join(lines), ", ".join(yielded), run

    def fresh(self, count):
        return list(itertools.islice(self.names, count))

    def for_loop(self, scope, depth, count):
        results, carried, inits = self.fresh(count), self.fresh(count), self.pick(scope, count)
        trips, types = self.random.randint(0, 3), ", ".join([TILE] * count)
        body, yielded, step = self.region(scope + carried, depth, count)
        end, index = self.fresh(2)
        pairs = ", ".join(map("{} = {}".format, carried, inits))
        text = f"""{end} = arith.constant {trips} : index
          {", ".join(results)} = scf.for {index} = %zero to {end} step %one
            iter_args({pairs}) -> ({types}) {{ {body} scf.yield {yielded} : {types} }}"""

        def run(env):
            values = [env[name] for name in inits]
            for _ in range(trips):
                values = step(env | dict(zip(carried, values, strict=True)))
            env.update(zip(results, values, strict=True))

        return text, results, run

    def while_loop(self, scope, depth, count):
        results, carried, passed = (self.fresh(count) for _ in range(3))
        inits, trips = self.pick(scope, count), self.random.randint(0, 3)
        before, forwarded, first = self.region(scope + carried, depth, count)
        after, yielded, second = self.region(scope + passed, depth, count)
        end, last, index, again, more, following = self.fresh(6)
        types = ", ".join(["index"] + [TILE] * count)
        text = f"""{end} = arith.constant {trips} : index
          {last}, {", ".join(results)} = scf.while ({index} = %zero,
              {", ".join(map("{} = {}".format, carried, inits))}) : ({types}) -> ({types}) {{
            {before} {more} = arith.cmpi slt, {index}, {end} : index
            scf.condition({more}) {index}, {forwarded} : {types}
          }} do {{ ^body({again}: index, {", ".join(f"{name}: {TILE}" for name in passed)}):
            {after} {following} = arith.addi {again}, %one : index
            scf.yield {following}, {yielded} : {types}
          }}"""

        def run(env):
            values = first(env | dict(zip(carried, map(env.get, inits), strict=True)))
            for _ in range(trips):
                values = second(env | dict(zip(passed, values, strict=True)))
                values = first(env | dict(zip(carried, values, strict=True)))
            env.update(zip(results, values, strict=True))

        return text, results, run

    def branch(self, scope, depth, count):
        results, types = self.fresh(count), ", ".join([TILE] * count)
        arms = [self.region(scope, depth, count) for _ in range(2)]
        taken, condition = self.random.randint(0, 1), next(self.names)
        then, otherwise = (
            f"{{ {text} scf.yield {yielded} : {types} }}" for text, yielded, _ in arms
        )
        text = f"""{condition} = arith.constant {1 - taken} : i1
          {", ".join(results)} = scf.if {condition} -> ({types}) {then} else {otherwise}"""
        return text, results, lambda env: env.update(zip(results, arms[taken][2](env), strict=True))


@pytest.mark.parametrize("batch", range(4))
def test_random_programs(batch):
    tiles = np.random.default_rng(0).integers(-(2**31), 2**31, (3, *SHAPE), np.int32)
    names = ["%a", "%b", "%c"]
    for seed in range(100 * batch, 100 * batch + 100):
        body, yielded, run = Writer(seed).region(names, depth=3, count=2)
        body += f"\n%r = arith.addi {yielded} : {TILE}"
        got = compute(body, [(tile, "i32") for tile in tiles], "i32", SHAPE, checked=False)
        assert (got == np.add(*run(dict(zip(names, tiles, strict=True))))).all(), seed
