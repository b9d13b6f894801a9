"""Random kernels of mixed types, against the executor. They have fixed seeds."""

import numpy as np
import pytest
from mixed_programs import TOLERANCE, Program
from support import launch, load_text, run

SEEDS = range(300)


def outputs(program, text, device, tmp_path):
    sources, results, scalars = program.arguments()
    launch(load_text(text, tmp_path), program.blocks, device, *sources, *results, *scalars)
    return results


def assert_same(program, got, want):
    assert any((each != 7).any() for each in want)
    for dtype, ours, theirs in zip(program.dtypes, got, want, strict=True):
        tolerance = program.tolerance if dtype in TOLERANCE else 0
        np.testing.assert_allclose(
            ours.astype(float), theirs.astype(float), rtol=0, atol=tolerance, equal_nan=False
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_matches_the_executor(seed, raised_device, tmp_path):
    program = Program(seed)
    got, want = (outputs(program, program.text(), d, tmp_path) for d in (raised_device, "cpu"))
    assert_same(program, got, want)


def test_the_tolerances_notice_a_wrong_op(tmp_path):
    programs = [p for p in map(Program, range(40)) if "pto.tsub " in p.text()]
    noticed = 0
    for program in programs:
        texts = program.text().replace("pto.tsub ", "pto.tadd "), program.text()
        try:
            assert_same(program, *(outputs(program, text, "cpu", tmp_path) for text in texts))
        except AssertionError:
            noticed += 1
    assert noticed > len(programs) * 2 / 3


@pytest.mark.parametrize("first", SEEDS[::50])
def test_lowers_to_cuda(first):
    seeds = range(first, first + 50)
    text = "".join(Program(seed).text() for seed in seeds)
    output = run("ptoas", "--pto-arch=sm_90", text=text).stdout
    assert all(f"mixed{seed}_launch" in output for seed in seeds)
