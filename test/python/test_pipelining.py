import json
import os
import random
import re

import pytest
from loop_kernels import TILE_BYTES, random_loops
from support import EXAMPLES, SHARED, run
from sync_kernels import (
    TILE,
    Kernel,
    assert_clean,
    dynamic_faults,
    static_faults,
    synchronise,
    with_one_buffer,
)

SEEDS = range(int(os.environ.get("PIPELINING_SEEDS", "60")))
PLAIN = "--plan-as-written"


def report_of(text, tmp_path, *flags):
    path = tmp_path / "report.json"
    run("ptoas", f"--plan-report={path}", *flags, text=text)
    return json.loads(path.read_text())["functions"][0]


def digests(text, *scalars):
    """Fails on a race too."""
    return run("pto-run", "-", "--check-sync", PLAIN, "_", "_", *scalars, text=text).stdout


def assert_same_bits(planned, text, trips, pattern=0):
    plain = synchronise(text, PLAIN)
    assert static_faults(planned) == ""
    for count in trips:
        assert digests(planned, count, pattern) == digests(plain, count, pattern), count


def stream(end="%trips", hoisted=False, at=(None, None)):
    k = Kernel()
    outside = [k.tile(each) for each in at] if hoisted else None
    with k.loop(end) as i:
        a, b = outside or [k.tile(each) for each in at]
        k.store(k.add(k.load(a, (i, "*", 8)), a, b), (i, "*", 8))
    return k.text()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_kernel_gives_the_bits_of_its_plain_plan(seed):
    dice, lifted = random.Random(seed), seed % 3 == 0
    text = random_loops(seed, addresses=lifted)
    flags = [
        *["--replan"] * lifted,
        f"--capacity=vec={dice.choice([7, 8, 10, 192]) * TILE_BYTES}",
        f"--graph-sync-solver-event-id-max={dice.choice([2, 6, 6])}",
    ]
    trips = [0, 1, *dice.sample(range(2, 10), 2)]
    planned = synchronise(text, *flags)
    assert_same_bits(planned, text, trips, dice.randrange(3))
    assert dynamic_faults(with_one_buffer(planned), trips[-1], 0) == ""


def test_the_random_kernels_are_pipelined_and_reordered(tmp_path):
    texts = [random_loops(seed) for seed in range(30)]
    assert sum(bool(report_of(text, tmp_path)["unrolled"]) for text in texts) >= 6
    tight = f"--capacity=vec={5 * TILE_BYTES}"
    assert sum(report_of(text, tmp_path, tight)["reordered"] for text in texts) >= 10


@pytest.mark.parametrize("hoisted", [False, True])
@pytest.mark.parametrize("end", ["%trips", 64, 65])
def test_a_plain_loop_runs_at_the_pace_of_its_busiest_pipe(end, hoisted, tmp_path):
    text = stream(end, hoisted)
    plain, report = report_of(text, tmp_path, PLAIN), report_of(text, tmp_path)
    assert report["busiest_pipe_cycles"] == plain["busiest_pipe_cycles"]
    assert plain["modelled_cycles"] > 1.4 * plain["busiest_pipe_cycles"]
    assert report["modelled_cycles_with_sync"] < 1.08 * report["busiest_pipe_cycles"]
    assert_same_bits(synchronise(text), text, range(6))


def test_given_addresses_stay_until_they_are_planned_again(tmp_path):
    text = stream(at=(0, 4096))
    assert report_of(text, tmp_path)["unrolled"] == []
    assert report_of(text, tmp_path, "--replan")["unrolled"] != []


@pytest.mark.parametrize("flag", ["--plan-goal=size", PLAIN, f"--capacity=vec={TILE_BYTES}"])
def test_a_loop_stays_as_it_is_without_the_wish_or_the_room(flag, tmp_path):
    assert report_of(stream(), tmp_path, flag)["unrolled"] == []


def test_a_tile_that_carries_data_gets_no_second_slot():
    k = Kernel()
    last = k.load(k.tile())
    with k.loop() as i:
        k.store(k.add(last, last, k.tile()), (i, "*", 8))
        k.load(last, (i, "*", 8, "+", 8))
    assert_same_bits(synchronise(k.text()), k.text(), range(6))


def test_a_load_moves_ahead_of_a_scalar_that_waits(tmp_path):
    k = Kernel()
    total = k.define("arith.constant 0.0 : f32")
    for row in range(8, 80, 8):
        tile = k.load(k.tile(), row)
        k.add(tile, tile, tile)
        value = k.define(f"pto.tgetval ins({tile}, {k.index(0)} : {TILE}, index) outs : f32")
        total = k.define(f"arith.addf {total}, {value} : f32")
    k.lines.append(f"pto.texpands ins({total} : f32) outs({tile} : {TILE})")
    k.store(tile)
    report = report_of(k.text(), tmp_path)
    assert report["reordered"]
    assert report["modelled_cycles"] < report_of(k.text(), tmp_path, PLAIN)["modelled_cycles"]
    assert_same_bits(synchronise(k.text()), k.text(), [0])


def test_the_matmul_example_gets_two_slots_in_mat(tmp_path):
    text = (EXAMPLES / "matmul.pto").read_text()
    plain, report = report_of(text, tmp_path, PLAIN), report_of(text, tmp_path)
    assert report["spaces"][0]["peak"] == 2 * plain["spaces"][0]["peak"]
    assert report["modelled_cycles_with_sync"] < 0.85 * plain["modelled_cycles_with_sync"]


def ring_by_address(slots, gap):
    k = Kernel()
    with k.loop() as i:
        tiles = []
        for first in (0, TILE_BYTES if gap else slots * TILE_BYTES):
            at = k.index((i, "%", slots, "*", (1 + gap) * TILE_BYTES, "+", first))
            address = k.define(f"arith.index_cast {at} : index to i64")
            tiles.append(k.define(f"pto.alloc_tile addr = {address} : {TILE}"))
        k.store(k.add(k.load(tiles[0], (i, "*", 8)), tiles[0], tiles[1]), (i, "*", 8))
    return k.text()


@pytest.mark.parametrize("flags", [[], ["--replan"], ["--replan", "--plan-goal=size"]])
@pytest.mark.parametrize("gap", [0, 1])
@pytest.mark.parametrize("slots", [2, 3])
def test_slots_that_an_address_chooses(slots, gap, flags, tmp_path):
    text = ring_by_address(slots, gap)
    flags = [*flags, f"--capacity=vec={2 * slots * TILE_BYTES}"]
    report = report_of(text, tmp_path, *flags)
    assert report["modelled_cycles_with_sync"] < 1.08 * report["busiest_pipe_cycles"]
    assert_same_bits(synchronise(text, *flags), stream(), range(8))


def wide_sum(count):
    k = Kernel()
    tiles = [k.load(k.tile(), 8 * row) for row in range(count)]
    for tile in tiles[1:]:
        k.add(tiles[0], tile, tiles[0])
    k.store(tiles[0])
    return k.text()


def test_ops_are_reordered_to_fit():
    flag = f"--capacity=vec={2 * TILE_BYTES}"
    assert run("ptoas", flag, PLAIN, text=wide_sum(12), check=False).returncode
    assert_same_bits(synchronise(wide_sum(12), flag), wide_sum(12), [0])


def test_a_load_stays_ahead_of_a_store_that_may_overwrite_it():
    k = Kernel()
    tiles = [k.load(k.tile(), 8 * row) for row in range(3)]
    for row, tile in enumerate(tiles):
        k.store(tile, 8 * row)
    errors = run("ptoas", f"--capacity=vec={2 * TILE_BYTES}", text=k.text(), check=False).stderr
    assert "no order of the ops can fit: in each that keeps their dependences, 3072 bytes" in errors


@pytest.mark.parametrize("scalars", [False, True])
@pytest.mark.parametrize("depth", [1, 9])
def test_a_long_or_deep_function_is_synchronised_in_stretches(depth, scalars):
    k = Kernel()
    tiles = [k.tile(), k.tile()]

    def nest(level):
        with k.loop():
            for row in range(700 if depth == 1 else 1):
                k.load(tiles[0], 8 * (row % 400), name="output")
                k.store(k.add(tiles[0], tiles[0], tiles[1]), 8 * (row % 400) + 8)
            if scalars:
                value = k.define(f"pto.load_scalar %output[{k.index(1024)}] : !pto.ptr<f32> -> f32")
                k.lines.append(
                    f"pto.store_scalar {value}, %output[{k.index(0)}] : !pto.ptr<f32>, f32"
                )
            if level < depth:
                nest(level + 1)

    nest(1)
    assert_clean(synchronise(k.text()), range(3))


def test_the_trace_has_each_op_and_stall_once_in_its_lane(tmp_path):
    path = tmp_path / "trace.json"
    run("ptoas", f"--plan-trace={path}", PLAIN, text=stream(4))
    events = json.loads(path.read_text())["traceEvents"]
    lanes = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = {
        name: [e for e in events if e["ph"] == "X" and e["tid"] == lane]
        for lane, name in lanes.items()
    }
    assert [e["name"] for e in slices["MTE2"]] == ["tload", *["stall: reuse", "tload"] * 3]
    assert slices["V"][0]["name"] == "stall: data"
    for lane in slices.values():
        ends = [round(1000 * (e["ts"] + e["dur"])) for e in lane]
        assert [round(1000 * e["ts"]) for e in lane] == [0, *ends[:-1]]


def test_the_page_says_what_would_help_and_its_links_lead_somewhere(tmp_path):
    path = tmp_path / "plan.html"
    run("ptoas", f"--plan-report={path}", text=stream(at=(0, 4096)))
    page = path.read_text()
    assert "whose bytes it reuses" in page
    assert "with --replan" in page
    targets = set(re.findall(r"href='#([^']*)'", page))
    assert any("-op" in target for target in targets)
    assert targets <= set(re.findall(r"id='([^']*)'", page))


OVERFLOWS = sorted((SHARED / "corpus-level2" / "a3-overflow").glob("*.pto"))


@pytest.mark.parametrize("path", OVERFLOWS, ids=lambda path: path.stem)
def test_an_overflow_of_the_corpus_fits_or_no_order_can(path):
    result = run("ptoas", path, "--enable-insert-sync", "--emit-pto-ir", check=False)
    if result.returncode:
        assert re.search("no order of the ops can fit: '.*' alone takes 131072", result.stderr)
        return
    assert static_faults(result.stdout) == ""
    checked = ["pto-run", path, "--enable-insert-sync", "--check-sync"]
    assert run(*checked).stdout == run(*checked, PLAIN, "--capacity=right=1048576").stdout


FAULTS = sorted((SHARED / "faults" / "plans").glob("*.pto"))


@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_the_faults_of_plans(path, tmp_path):
    text = path.read_text()
    flags, _, wanted = text.partition("\n")[0].removeprefix("// ").partition(": ")
    if "overflow" in wanted:
        result = run("ptoas", *flags.split(), text=text, check=False)
        assert result.returncode
        assert "hidden scratch" in result.stderr
        return
    for more in ([PLAIN], ["--replan"]):
        report = report_of(text, tmp_path, *flags.split(), *more)
        assert "18,500" not in wanted or report["modelled_cycles_with_sync"] <= 18_500
        assert static_faults(synchronise(text, *flags.split(), *more)) == ""
