"""What is wrong in a kernel is reported at its line, in the user's names."""

import re
import textwrap

import numpy as np
import pytest
import tilewright as tw
from language_targets import example, redirect

#: A body, and what is said of its line that has a `#`.
MISTAKES = {
    "a = x[:4, :8]\nb = x[:4, :6]\na + b #": r"a of shape \(4, 8\) and b of shape \(4, 6\) do not",
    "a = x[:4, :8]\na @ a #": r"`@` needs M x K and K x N, but is given a of shape \(4, 8\)",
    "a = x[:4, :4]\na @ a.astype(tl.float16) #": "a of .* is float32 and .* is float16",
    "a = x[:4, :8]\ny[:4, :4] = a #": r"the slice of y of shape \(4, 4\) and a of shape",
    "a = x[:4, :8]\ny[0, :8] = a #": r"cannot store a of shape \(4, 8\) to the slice of y",
    "x[0, : tl.block()] #": "the slice of axis 1 of x must have the same length in every block",
    "x[0, 0, 0] #": "the tensor x has 2 axes, but is given 3 indices",
    "x[0.5] #": "0.5 is no index",
    "x[x[0]] #": "a tile that indexes the tensor x must hold integers",
    "y[tl.arange(4)] = 0 #": "a store to the tensor y takes only integers and slices",
    "tl.zeros((2, 2, 2)) #": "a tile has up to two axes",
    "i = tl.block()\ntl.zeros(i) #": "a constant is needed here, but i is known only in a block",
    "tl.block(1) #": "there is no axis 1",
    "a = x[0]\na[0] #": "a of .* takes only `:`, `:count` and `None`",
    "a = x[:4]\na[:, None, :] #": "a tile has up to two axes; loop over a third",
    "s = 0.0\nfor i in range(n): #\n    s += x[i].sum()": r"as in `tl.zeros\(\(\)\)`",
    "a = x[0]\na[:] = 1 #": "a of .* cannot be changed",
    "a = x[0]\nif a > 0: #\n    pass": "is no truth value; use tl.where",
    "a = x[0]\na.sum(axis=1) #": "a of .* has no axis 1",
    "x[0] & 1 #": "`&` takes integers, but is given float32",
    "x[0].astype(tl.int8) + 300 #": "300 does not fit in int8",
    "a = x[0]\nprint(f'{a}') #": "a of .* has no value yet",
    "for i in range(n):\n    break #": "`break` is not supported",
    "try: #\n    pass\nfinally:\n    pass": "`try` is not supported",
    "for i in range(n): #\n    return": "holds no `return`",
    "while True: #\n    pass": "this loop never ends",
    "s = 0\nfor i in range(n): #\n    s += x[i]": "`s` is a number of type int before the loop",
    "for i in range(n):\n    a = x[i]\ny[0] = a #": "`a` has a value only inside the loop",
    "if n:\n    a = 1\ny[0] = a #": "`a` gets a value in only one arm",
    "a = x[0]\nif n:\n    a = x[:2]\ny[0] = a #": "`a` is a float32 tile of shape .* after one arm",
    "s = tl.zeros(4)\nfor i in range(0, n, 4): #\n    s += x[0, i : i + 4]": "`s` is cut short",
    "kept = []\nfor i in range(n):\n    kept.append(x[i])\ny[0] = kept[0] #": "that has ended",
    "for i in range(0, n, 0): #\n    pass": "the step of a `range` must not be zero",
    "tl.Scalar(1, 0.5) #": "tl.Scalar is for annotations",
    "tl.pad(16) #": "tl.pad takes a tile",
    "y[0] = missing #": "NameError: name 'missing' is not defined",
    "assert x.shape[0] == n, 'n counts the rows' #": "n counts the rows",
    "assert x.dtype == tl.float16 #": "`x.dtype == tl.float16` does not hold",
    "y[n + 3] = 1 #": "an index is out of range for axis 0 of y",
    "x[tl.block() - 1 : tl.block()] #": "the slice of axis 0 of x starts before it",
    "y[0, 0] = n // tl.block() #": "an integer is divided by zero",
    "y[tl.block() - 1] = 1 #": "axis 0 of y is negative; only a constant counts from the end",
    "a = x[0][:n]\ny[0, :5] = a #": "a tile that is cut short keeps its shape",
    "x * 2 #": r"'Tensor' and 'int'\n.*\nnote: a tensor is in memory",
    "tl.load(x) #": r"\n.*\nnote: slice the tensor",
    "tl.sum(x[0]) #": r"\n.*\nnote: use the tile's method",
    "x[0].to(tl.float16) #": r"\n.*\nnote: use `.astype`",
    "x[0].sum(dim=0) #": r"\n.*\nnote: NumPy's names",
    "assert x[0, 0] > 0, 'x is positive' #": "x is positive",
}


@pytest.fixture(autouse=True)
def _cpu(monkeypatch, tmp_path):
    redirect("cpu", monkeypatch, tmp_path)


def load(body, folder):
    head = "import tilewright.language as tl\ndef kernel(x, y, n, *, side=64):\n"
    (folder / "mine.py").write_text(head + textwrap.indent(body, "    ") + "\n")
    return tw.kernel(example("mine", folder).kernel)


def arguments():
    return np.zeros((8, 8), np.float32), np.zeros((8, 8), np.float32), 5


@pytest.mark.parametrize("body", MISTAKES)
def test_a_mistake(body, tmp_path):
    line = 3 + body[: body.index("#")].count("\n")
    with pytest.raises(tw.Error, match=rf"^\S*mine.py:{line}:.*error: .*{MISTAKES[body]}"):
        load(f"{body}\ny[0] = 0", tmp_path)[1](*arguments())


def test_a_kernel_that_only_rebinds_its_result(tmp_path):
    with pytest.raises(tw.Error, match=r"mine.py:2: error: this kernel stores nothing"):
        load("y = x[:, :] * 2", tmp_path)[1](*arguments())


@pytest.mark.parametrize("value", ["tl.block()", "x[0]", "x"])
def test_a_value_that_is_kept_for_another_launch(value, tmp_path):
    use = "v[0]" if value == "x" else "v"
    kernel = load(f"v = vars(kernel).setdefault('kept', {value})\ny[0] = {use}", tmp_path)
    kernel[1](*arguments())
    with pytest.raises(tw.Error, match=r"mine.py:4: error: .* was kept from another launch"):
        kernel[1](*arguments(), side=32)


def test_a_truth_value_may_end_a_range(tmp_path):
    x, y, n = arguments()
    load("for i in range(n > 0):\n    y[i, 0] = 3", tmp_path)[1](x, y, n)
    assert y[:2, 0].tolist() == [3, 0]


def test_a_failed_check_names_no_op(tmp_path):
    with pytest.raises(tw.Error, match="error: a check failed: x is positive"):
        load("assert x[0, 0] > 0, 'x is positive'\ny[0] = 0", tmp_path)[1](*arguments())


def test_a_mistake_in_a_helper_names_its_callers(tmp_path):
    with pytest.raises(tw.Error, match=r"(?s)mine.py:4: error.*mine.py:5: note: called from here"):
        load("def helper(a):\n    return a @ a\nhelper(x[0])", tmp_path)[1](*arguments())


def test_an_operand_that_is_skipped_is_not_checked(tmp_path):
    x, y, n = arguments()
    load("y[0, 0] = 2 if n > 99 and x[n + 99, 0] > 0 else 3", tmp_path)[1](x, y, n)
    assert y[0, 0] == 3


def test_sizes_are_checked_at_every_launch(tmp_path):
    kernel, (x, y, _) = load("assert x.shape[0] == n\ny[0] = 1", tmp_path), arguments()
    kernel[1](x, y, 8)
    with pytest.raises(tw.Error, match=r"mine.py:3: error: `x.shape\[0\] == n` does not hold"):
        kernel[1](x, y, 7)


@pytest.mark.parametrize("target", ["a3", "a5"])
def test_an_overflow_says_what_would_fit(target, tmp_path):
    kernel = load("part = x[:side, :side]\ny[:side, :side] = part + 1", tmp_path)
    kernel[1](*arguments(), side=512)
    with pytest.raises(
        tw.Error, match=r"(?s)mine.py:3:.*vec overflow.*'part'.*fits with side=128$"
    ):
        kernel[1].trace(*arguments(), side=512).code(target)


def test_an_overflow_that_no_constant_mends_is_short_and_names_the_variable(tmp_path):
    body = "sums = tl.zeros((256, 256))\nfor i in range(n):\n    sums += i\ny[:256, :256] = sums"
    with pytest.raises(tw.Error, match=r"is 'sums'\n.*\n.*\nnote: .*loop over shorter slices$"):
        load(body, tmp_path)[1].trace(*arguments()).code("a3")


def test_a_gpus_overflow_says_what_would_fit(tmp_path):
    kernel = load("part = x[:64, :side]\ny[:64, :64] = part @ part.T", tmp_path)
    with pytest.raises(tw.Error, match=r"(?s)mine.py:\d:.*overflow.*fits with side=\d+$"):
        kernel[1].trace(*arguments(), side=2048).code("sm_90")


@pytest.mark.parametrize(
    ("body", "target", "message"),
    [
        ("print(n)", "sm_90", "`print` works only on the CPU"),
        ("y[:4, :4] = x[:4, :8:2]", "a3", r"adjacent along one axis(?s:.*)loop over the rows"),
        ("y[:1] = x[:1] @ x[:, :]", "a5", "a matmul needs at least two rows and two columns"),
    ],
)
def test_what_one_target_lacks_is_an_error_there_alone(body, target, message, tmp_path):
    kernel = load(body, tmp_path)
    kernel[1](*arguments())
    with pytest.raises(tw.Error, match=rf"mine.py:3:.*{message}"):
        kernel[1].trace(*arguments()).code(target)


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        (lambda k, x, y: k(x, y, 1), TypeError, "write kernel[blocks](...)"),
        (lambda k, x, y: k[1](x, y), TypeError, "missing a required argument: 'n'"),
        (lambda k, x, y: k[1](x, y, 1, size=2), TypeError, "unexpected keyword argument 'size'"),
        (lambda k, x, y: k[1](x, "y", 1), TypeError, "argument 'y': expected a tensor"),
        (lambda k, x, y: k[1](x.astype(float), y, 1), TypeError, "'x': a kernel has no float64"),
        (lambda k, x, y: k[1](x[::-1], y, 1), ValueError, "'x': it has a negative stride"),
        (lambda k, x, y: k[1](x, np.broadcast_to(y, y.shape), 1), ValueError, "it is read-only"),
        (lambda k, x, y: k.trace(x, y, 1), TypeError, "write kernel[blocks].trace(...)"),
        (lambda k, x, y: k[13 / 8](x, y, 1), ValueError, "as tl.cdiv gives"),
        (lambda k, x, y: k[-1, -1](x, y, 1), ValueError, "counted by natural numbers"),
    ],
)
def test_a_bad_launch(launch, error, message, tmp_path):
    with pytest.raises(error, match=re.escape(message)):
        launch(load("y[0] = x[0]", tmp_path), *arguments()[:2])


def test_a_function_without_source():
    with pytest.raises(tw.Error, match="Python has no source for <lambda>"):
        tw.kernel(lambda: None)[1]()
