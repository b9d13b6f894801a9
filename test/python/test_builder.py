"""The builder that Python makes its IR with."""

import pytest
import tilewright as tw
from support import run
from tilewright import _core


def build(body, *parameters):
    b = _core.Builder()
    types = list(map(b.scalar_type, parameters))
    b.function("f", types, [{}] * len(types), lambda *arguments: body(b, *arguments))
    return b


def folded(b):
    """What the function returns, if upstream's passes can work it out."""
    return run("pto-opt", "--canonicalize", text=str(b)).stdout


def add(b, x, y):
    return b.create("arith.addi", [x, y], [b.scalar_type("index")], {})[0]


def number(b, value):
    return b.constant(b.scalar_type("index"), value)


def test_a_loop_carries_values():
    def body(b):
        bounds = [number(b, each) for each in (5, 6, 1)]
        return b.loop(*bounds, [number(b, 10)], lambda i, total: [add(b, i, total)])

    assert "arith.constant 15 : index" in folded(build(body))


@pytest.mark.parametrize(("predicate", "want"), [("slt", 7), ("sgt", 9)])
def test_a_branch_gives_one_sides_values(predicate, want):
    def body(b):
        condition = b.compare(predicate, number(b, 1), number(b, 2))
        sides = (lambda each=each: [number(b, each)] for each in (7, 9))
        return b.branch(condition, [b.scalar_type("index")], *sides)

    assert f"arith.constant {want} : index" in folded(build(body))


def test_a_while_loop_passes_its_values_on():
    def body(b, n):
        return b.loop_while([n], lambda x: [b.compare("slt", x, n)], lambda x: [add(b, x, x)])

    text = str(build(body, "index"))
    assert text.index("arith.cmpi slt") < text.index("scf.condition") < text.index("arith.addi")


def test_an_error_is_at_the_location_that_was_given():
    def body(b, x, y):
        b.locate('a "quoted" name', "model.py", 12)
        return [add(b, x, y)]

    with pytest.raises(tw.Error, match=r"model\.py:12.*arith\.addi"):
        str(build(body, "index", "f32"))


def test_a_regions_exception_reaches_the_caller():
    def body(b):
        return b.loop(*[number(b, 1)] * 3, [], lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        build(body)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda b: b.scalar_type("f33"),
        lambda b: b.create("arith.nothing", [], [], {}),
        lambda b: b.compare("near", number(b, 1), number(b, 1)),
    ],
)
def test_unknown_names_are_errors(mistake):
    with pytest.raises(tw.Error):
        build(lambda b: [mistake(b)])
