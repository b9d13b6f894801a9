"""The cases of the GPU benchmarks, at small sizes, and what draws, judges and runs them."""

import dataclasses
import math
import os
import sys
import time

import pytest
from graphs import run, torch
from support import ROOT

sys.path.append(str(ROOT / "tools" / "bench"))

import fusion
import sweep_cases
import sweep_matmuls
from case import Case, Input, Judge
from workers import Failure, run_tasks

SHRINK = 32


def complaint(case, function, place):
    inputs = case.make_inputs(place)
    gradients = case.make_output_gradients(inputs)
    return Judge(case, inputs, gradients).complaint(case.outcome(function, inputs, gradients))


@pytest.mark.parametrize("position", range(13))
def test_each_fixed_case_is_compiled_whole(position, place):
    case = [case for case in fusion.cases() if case.name.endswith("small")][position]

    def shrunk(each):
        shape = tuple(n if n <= 16 else n // 16 + 3 for n in each.shape)
        return dataclasses.replace(each, shape=shape, below=100)

    def compiled(*inputs):
        results, report = run(case.function, *inputs)
        assert report.fallbacks == []
        return results

    small = dataclasses.replace(case, inputs=list(map(shrunk, case.inputs)))
    assert not complaint(small, compiled, place)


@pytest.mark.sweep
@pytest.mark.parametrize("family", sweep_cases.FAMILIES)
def test_each_family_is_right(family, place):
    for case in sweep_cases.draw(0, 2, [family], SHRINK):
        torch._dynamo.reset()
        compiled = torch.compile(case.function, backend="tilewright")
        assert not complaint(case, compiled, place), case.name


def test_a_seed_decides_the_cases():
    def names(*args):
        return [case.name for case in sweep_cases.draw(*args)]

    assert names(1, 150) == names(1, 200)[:150]
    assert len(set(names(1, 150)) & set(names(2, 150))) < 10
    assert names(1, 3, ["rope"]) == [name for name in names(1, 150) if name.startswith("rope")][:3]


def test_every_draw_fits_on_a_gpu():
    for case in sweep_cases.draw(3, 2000) + sweep_matmuls.draw(3, 500):
        sizes = [math.prod(each.shape) * each.dtype.itemsize for each in case.inputs]
        assert min(sizes) > 0 and sum(sizes) < 2e9, case.name


def test_the_judge_finds_wrong_results_gradients_and_updates():
    def function(x, state):
        state.add_(1)
        return x.sin()

    inputs = [
        Input((9, 8), torch.float32),
        Input((8,), torch.float32, has_gradient=False, is_updated=True),
    ]
    case = Case("", "", function, inputs, torch.float32, has_backward=True)
    wrong = [
        lambda x, state: function(x, state) * math.nan,
        lambda x, state: function(x, state) + (x - x.detach()) / 100,
        lambda x, _: x.sin(),
    ]
    assert not complaint(case, function, "cpu")
    for n, each in enumerate(wrong):
        assert complaint(case, each, "cpu").startswith(f"result {n} is wrong")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_crash_or_a_hang_costs_only_its_task():
    tasks = [lambda: 0, lambda: os._exit(3), lambda: time.sleep(60), lambda: 1 / 0, lambda: 4]
    answers = run_tasks(lambda: lambda n: tasks[n](), 5, processes=2, timeout=3, seconds=60)
    assert dict(answers) == {
        0: 0,
        1: Failure("its process ended with status 3"),
        2: Failure("it timed out"),
        3: Failure("ZeroDivisionError: division by zero"),
        4: 4,
    }
