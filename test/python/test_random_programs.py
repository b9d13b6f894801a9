import re

import numpy as np
import pytest
from random_programs import OUTPUT_SHAPE, SOURCE_SHAPE, random_program
from support import launch, load_text, run

SIZE_GOAL = ["--emit-pto-ir", "--plan-goal=size"]


def outputs(text, tmp_path, device="cpu"):
    kernel = load_text(text, tmp_path)
    source = np.random.default_rng(0).integers(-99, 99, SOURCE_SHAPE, np.int32)
    results = np.zeros((4, *OUTPUT_SHAPE), np.int32)
    for trips in range(4):
        launch(kernel, 1, device, source, results[trips], trips)
    assert results.any()
    return results


@pytest.mark.parametrize("seed", range(120))
def test_every_plan_computes_what_the_plan_without_reuse_does(seed, tmp_path):
    text = random_program(seed)
    want = outputs(text, tmp_path)
    tight = run("ptoas", *SIZE_GOAL, text=text).stdout
    again = run("ptoas", *SIZE_GOAL, "--replan", text=tight).stdout
    squeezed = run("ptoas", "--emit-pto-ir", "--capacity=vec=32768", text=text).stdout
    for planned in (tight, again, squeezed):
        np.testing.assert_array_equal(outputs(planned, tmp_path), want)


def test_the_comparison_notices_a_wrong_overlap(tmp_path):
    noticed = 0
    for seed in range(10):
        text = random_program(seed)
        planned = run("ptoas", *SIZE_GOAL, text=text).stdout
        # An overlap within one op is mended, so more than one tile moves.
        broken = re.sub(r"arith.constant (1024|4096) : i64", "arith.constant 0 : i64", planned)
        noticed += not np.array_equal(outputs(broken, tmp_path), outputs(text, tmp_path))
    assert noticed >= 5


@pytest.mark.parametrize("seed", range(40))
def test_lowers_to_cuda_at_every_level(seed):
    text = random_program(seed)
    for source in (text, run("ptoas", *SIZE_GOAL, text=text).stdout):
        assert "random_launch" in run("ptoas", "--pto-arch=sm_90", text=source).stdout


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_matches_the_executor(seed, planned, raised_device, tmp_path):
    text = random_program(seed)
    source = run("ptoas", *SIZE_GOAL, text=text).stdout if planned else text
    np.testing.assert_array_equal(outputs(source, tmp_path, raised_device), outputs(text, tmp_path))
