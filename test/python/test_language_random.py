"""Random kernels in Python. NumPy runs the same text, and is the reference on every target."""

import itertools
import random
import types

import numpy as np
import pytest
import tilewright as tw
from language_targets import TARGETS, example, redirect
from support import sampled

#: A shape is named by its axes. Of those, `1` has one element.
PARTS = {"m": "r : r + bm", "n": "c : c + bn", "k": ":bk", "1": "None"}
SOURCES = {"mn": "x", "mk": "a", "kn": "b", "nm": "t", "m": "u", "n": "v", "m1": "u", "1n": "v"}
UNARY = [
    "tl.tanh({})",
    "tl.sigmoid({})",
    "tl.exp(-abs({}))",
    "tl.sqrt(abs({}) + 0.25)",
    "tl.rsqrt({} ** 2 + 1)",
    "tl.log(abs({}) + 1)",
    "(0.5 - {})",
    "(scale / (abs({}) + 1))",
    "{}.astype(tl.float16).astype(tl.float32)",
    "({} * u[count % u.shape[0]])",
]
BINARY = ["({} + {}) / 2", "({} - {}) / 2", "{} * {}", "{} / (abs({}) + 1)"]
BINARY += ["tl.maximum({}, {})", "tl.minimum({}, {})"]


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.depth = random.Random(seed), [], 1
        self.tiles, self.names, self.matmuls = [], itertools.count(), 0

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    def define(self, shape, text):
        self.tiles.append((shape, name := f"t{next(self.names)}"))
        self.line(f"{name} = {text}")
        return name

    def load(self, shape):
        index = ", ".join(PARTS[axis] for axis in shape)
        return self.define(shape, f"{SOURCES[shape]}[{index}].astype(tl.float32)")

    def pick(self, shape):
        known = [name for own, name in self.tiles if own == shape]
        return self.random.choice(known[-3:]) if known else self.load(shape)

    def condition(self):
        rows, cols = "ranks[r : r + bm, None]", "ranks[c : c + bn]"
        forms = [f"{rows} < {cols}", f"({rows} > 2) & ~({cols} == 1)", f"{cols} * 2 - 1 >= count"]
        return self.random.choice([*forms, "x[r : r + bm, c : c + bn] > 0"])

    def step(self):
        choose, kind = self.random.choice, self.random.randrange(9)
        shape = choose(["mn", "mn", "mn", "m1", "n", "mk"])
        if kind < 2:
            self.define(shape, choose(UNARY).format(self.pick(shape)))
        elif kind < 4:
            other = choose(["mn", "m1", "n", "1n"]) if shape == "mn" else shape
            operands = self.random.sample([self.pick(shape), self.pick(other)], 2)
            self.define(shape, choose(BINARY).format(*operands))
        elif kind == 4:
            form, shape = choose([("1, keepdims=True)", "m1"), ("0)", "n"), ("1)[:, None]", "m1")])
            self.define(shape, f"{self.pick('mn')}.{choose(['max', 'min', 'mean'])}(axis={form}")
        elif kind == 5:
            other = choose(["0.25", self.pick("mn"), self.pick("n")])
            self.define("mn", f"tl.where({self.condition()}, {self.pick('mn')}, {other})")
        elif kind == 6:
            self.define("mn", f"{self.load('nm')}.T")
        elif kind == 7 and self.matmuls < 2:
            self.matmul()
        elif self.depth < 3:
            self.control()

    def matmul(self):
        self.matmuls += 1
        if self.random.random() < 0.5:
            left = f"{self.pick('mk')}.astype(tl.float16)"
            return self.define("mn", f"({left} @ b[:bk, c : c + bn]) / bk")
        name = self.define("mn", "tl.zeros((bm, bn))")
        self.line("for at in range(0, a.shape[1], bk):")
        self.line(
            f"    {name} = {name} + a[r : r + bm, at : at + bk] @ b[at : at + bk, c : c + bn]"
        )
        return self.line(f"{name} = {name} / a.shape[1]")

    def control(self):
        shape, n = self.random.choice(["mn", "m1", "n"]), next(self.names)
        first, second = (self.define(shape, self.pick(shape)) for _ in range(2))
        headers = self.random.choice(
            [
                ["for _ in range(count % 3):"],
                ["for _ in range(2, 0, -1):"],
                [f"while i{n} < 3:"],
                ["if tl.block(0) % 2 == 0 or count < 0:"],
                ["if count > 2 and not tl.block(1):", "else:"],
            ]
        )
        self.line(f"i{n} = 1")
        for header in headers:
            self.line(header)
            self.depth, known = self.depth + 1, len(self.tiles)
            for _ in range(self.random.randrange(3)):
                self.step()
            new = self.random.choice(BINARY).format(first, self.pick(shape))
            self.line(f"{first}, {second} = {self.random.choice([second, new])}, {first}")
            self.line(f"i{n} += 1")
            del self.tiles[known:]
            self.depth -= 1
        self.define(shape, f"({first} - {second} / i{n}) / 2")

    def source(self):
        for _ in range(8):
            self.step()
        total = " + ".join(name for shape, name in self.tiles if shape in ("mn", "m1", "n"))
        self.line(f"y[r : r + bm, c : c + bn] = {total or 0}")
        self.line(f"z[r : r + bm, tl.block(1)] = {self.pick('m1')}.sum(axis=1)")
        head = [
            "import tilewright.language as tl",
            "def kernel(x, a, b, t, u, v, ranks, y, z, scale, count, *, bm, bn, bk):",
            "    r, c = tl.block(0) * bm, tl.block(1) * bn",
        ]
        return "\n".join([*head, *self.lines, ""])


def with_numpy(position):
    return types.SimpleNamespace(
        **{name: getattr(np, name) for name in ("tanh", "exp", "sqrt", "log", "where")},
        **{name: getattr(np, name) for name in ("maximum", "minimum", "float16", "float32")},
        sigmoid=lambda x: 1 / (1 + np.exp(-x)),
        rsqrt=lambda x: 1 / np.sqrt(x),
        zeros=lambda _: np.float32(0),
        block=position.__getitem__,
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", sampled(range(240), 8))
def test_a_random_kernel(seed, target, monkeypatch, tmp_path):
    text, numbers = Writer(seed).source(), np.random.default_rng(seed)
    (tmp_path / "random_kernel.py").write_text(text)
    module = example("random_kernel", tmp_path)
    sizes = {name: int(numbers.choice([5, 16, 24, 32, 32])) for name in ("bm", "bn", "bk")}
    m, n, k = (int(numbers.integers(2, 2 * each + 2)) for each in sizes.values())
    grid = -(-m // sizes["bm"]), -(-n // sizes["bn"])
    inputs = [
        numbers.uniform(-1, 1, shape).astype(dtype)
        for shape, dtype in zip(
            [(m, n), (m, k), (k, n), (n, m), m, n],
            ["f4", "f2", "f2", "f4", "f4", "f2"],
            strict=True,
        )
    ]
    ranks, count = numbers.integers(6, size=max(m, n), dtype=np.int32), int(numbers.integers(5))

    def launch(run, ranks):
        outputs = [np.full((m, columns), np.nan, np.float32) for columns in (n, grid[1])]
        run(*inputs, ranks, *outputs, 0.75, count, **sizes)
        return outputs

    redirect(target, monkeypatch, tmp_path)
    got = launch(tw.kernel(module.kernel)[grid], ranks)

    class Ranks:
        """NumPy does not cut a longer operand short, as a kernel does."""

        def __getitem__(self, key):
            return ranks[: m if isinstance(key, tuple) else n][key]

    def each_block(*args, **constants):
        for position in np.ndindex(grid):
            module.tl = with_numpy(position)
            module.kernel(*args, **constants)

    for a, b in zip(got, launch(each_block, Ranks()), strict=True):
        np.testing.assert_allclose(a, b, rtol=5e-3, atol=5e-3, err_msg=text)
