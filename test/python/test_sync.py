"""Inserted synchronisation is clean on every path, and no more than is needed."""

import json
import random
import re

import pytest
from random_programs import random_program
from support import EXAMPLES, SHARED, run
from sync_kernels import (
    TILE,
    WINDOW,
    Kernel,
    assert_clean,
    dynamic_faults,
    flags_between,
    random_pipeline,
    static_faults,
    synchronise,
    with_one_buffer,
)


def limit(ids):
    return f"--graph-sync-solver-event-id-max={ids}"


def slowdown(text, tmp_path, *flags):
    """The modelled time with the flags, over that of obeying just the conflicts."""
    report = tmp_path / "plan.json"
    synchronise(text, f"--plan-report={report}", *flags)
    functions = json.loads(report.read_text())["functions"]
    return max(f["modelled_cycles_with_sync"] / f["modelled_cycles"] for f in functions)


def has_full_barrier_in_a_loop(text):
    """Apart from those for pointers that overlap."""
    return re.search(r"^ {6,}pto.barrier <PIPE_ALL>(?!\s*} {pto.if_overlap)", text, re.MULTILINE)


@pytest.mark.parametrize(("address", "waits"), [(0, True), (992, True), (1024, False)])
@pytest.mark.parametrize("through", ["directly", "back edge", "select"])
def test_a_write_waits_for_a_store_of_the_same_bytes(address, waits, through):
    k = Kernel()
    a, b, x = k.tile(0), k.tile(address), k.tile(8192)
    if through == "select":
        test = k.define(f"arith.cmpi eq, %pattern, {k.index(0)} : index")
        a = k.define(f"arith.select {test}, {a}, {k.tile(4096)} : {TILE}")
    if through == "back edge":
        with k.loop():
            k.add(x, x, b)
            k.store(a)
    else:
        k.store(a)
        k.add(x, x, b)
    text = synchronise(k.text())
    assert bool(flags_between(text, "MTE3", "V")) == waits
    assert_clean(text, patterns=(0, 1))


def test_a_put_waits_for_the_store_before_it_and_keeps_its_own_events():
    k = Kernel()
    tile, staging = k.tile(), k.tile()
    with k.loop():
        k.store(k.load(tile))
        there, here = k.window("output", 64), k.window("output", 0)
        k.lines.append(
            f"pto.comm.tput({there}, {here}, buf({staging}) : {WINDOW}, {WINDOW}, {TILE})"
        )
        k.store(tile, 8)
    for ids in (1, 8):
        text = synchronise(k.text(), limit(ids))
        assert re.search(r"wait_flag\[<PIPE_MTE3>, <PIPE_MTE2>.*\n.*comm.tput", text)
        assert_clean(text)


@pytest.mark.parametrize("variant", ["plain", "reload", "nested"])
def test_loops_that_may_not_run_and_branches_with_no_else(variant):
    k = Kernel()
    tile, result = k.load(k.tile()), k.tile()
    with k.loop() as i:
        if variant != "plain":
            with k.branch(("%pattern", "/", (i, "*", i, "+", 1), "&", 1)):
                k.load(tile)
        with k.loop("%trips" if variant == "nested" else 1):
            k.add(tile, tile, result)
    k.store(k.add(tile, tile, result))
    assert_clean(synchronise(k.text()), patterns=range(8))


def prefetch(slots, ahead=1, rings=1, address=None, step=1, reads=1):
    k = Kernel()
    gets, result = [k.ring(slots, address) for _ in range(rings)], k.tile()
    for get in gets:
        for slot in range(ahead):
            k.load(get(slot))
    with k.loop(step=step) as i:
        for get in gets:
            k.load(get((i, "+", ahead, "%", slots)), (i, "*", 8))
        for get in gets:
            k.add(get((i, "%", slots)), get((i, "+", reads - 1, "%", slots)), result)
    k.store(result)
    return k.text()


@pytest.mark.parametrize("slots", [2, 3, 4])
@pytest.mark.parametrize(
    "variant",
    [{}, {"reads": 2}, {"rings": 2}, {"address": 4096}, {"step": 2}, {"ahead": 0}],
    ids=str,
)
@pytest.mark.parametrize("ids", [1, 2, 6])
def test_a_ring_of_slots(slots, variant, ids):
    assert_clean(synchronise(prefetch(slots, **variant), limit(ids)), range(2 * slots + 2))


@pytest.mark.parametrize(("slots", "ahead"), [(2, 0), (2, 1), (3, 1), (3, 2), (4, 1), (4, 3)])
def test_a_prefetch_overlaps_the_compute(slots, ahead, tmp_path):
    text = prefetch(slots, ahead)
    assert "wait_flag_dyn" in synchronise(text)
    assert not re.search(r"^ {6}pto.barrier <PIPE_MTE2>", synchronise(text), re.MULTILINE)
    # With no overlap it would be 1.56. The first iteration waits for all the early loads.
    assert slowdown(text, tmp_path) < 1.07


def test_a_ping_and_a_pong_that_the_loop_swaps(tmp_path):
    k = Kernel()
    ping, pong, result = k.load(k.tile()), k.tile(), k.tile()
    k.lines.append(
        f"%last:2 = scf.for %i = {k.index(0)} to %trips step {k.index(1)} "
        f"iter_args(%now = {ping}, %next = {pong}) -> ({TILE}, {TILE}) {{"
    )
    k.load("%next")
    k.add("%now", "%now", result)
    k.lines.append(f"scf.yield %next, %now : {TILE}, {TILE} }}")
    k.store(k.add("%last#0", result, result))
    assert_clean(synchronise(k.text()), range(6))
    assert slowdown(k.text(), tmp_path) < 1.001


@pytest.mark.parametrize("ids", [0, 1, 2, 8])
@pytest.mark.parametrize("loads", [9, 20])
def test_more_loads_than_event_ids(loads, ids):
    k = Kernel()
    tiles, result = [k.tile() for _ in range(loads)], k.tile()
    with k.loop():
        for tile in tiles:
            k.load(tile)
        for tile in tiles:
            k.add(tile, tile, result)
    k.store(k.add(k.load(tiles[0]), result, result))
    text = synchronise(k.text(), limit(ids))
    assert {int(id) for id in re.findall(r"EVENT_ID(\d)", text)} == set(range(ids))
    assert bool(has_full_barrier_in_a_loop(text)) == (ids == 0)
    assert_clean(text)


def test_a_pipeline_of_three_slots_runs_at_full_speed(tmp_path):
    k = Kernel()
    x, z, y = k.ring(3), k.ring(3), k.ring(3)
    with k.loop() as i:
        slot, row = (i, "%", 3), (i, "*", 8)
        total = k.add(k.load(x(slot), row), k.load(z(slot), row, 32), y(slot))
        k.store(k.add(total, total, total), row)
    text = synchronise(k.text())
    assert not has_full_barrier_in_a_loop(text)
    assert "barrier <PIPE_MTE" not in text
    assert_clean(text, range(8))
    assert slowdown(k.text(), tmp_path) < 1.001


@pytest.mark.parametrize(("shift", "waits"), [(0, False), (4, True), (8, True)])
def test_global_memory_orders_only_windows_that_meet(shift, waits):
    k = Kernel()
    tile, result = k.tile(), k.tile()
    with k.loop() as i:
        k.load(tile, (i, "*", 8), name="output")
        k.store(k.add(tile, tile, result), (i, "*", 8, "+", shift))
    text = synchronise(k.text())
    assert bool(flags_between(text, "MTE3", "MTE2")) == waits
    assert_clean(text)


def test_loops_in_a_row_hand_their_flags_on(tmp_path):
    k = Kernel()
    ping, pong, result = k.tile(), k.tile(), k.tile()
    with k.loop():
        for _ in range(2):
            with k.loop(2):
                k.add(k.load(ping), result, result)
                k.add(k.load(pong), result, result)
    assert_clean(synchronise(k.text()))
    assert slowdown(k.text(), tmp_path) < 1.001


def test_both_checkers_miss_no_pair_that_is_taken_away():
    k = Kernel()
    tile, result = k.tile(), k.tile()
    with k.loop() as i:
        k.store(k.add(k.load(tile), tile, result), (i, "*", 8))
    text = synchronise(k.text(), "--plan-as-written")
    flags = set(re.findall(r"set_flag(\[.*\])", text))
    assert len(flags) == 4
    for flag in flags:
        broken = re.sub(rf"pto\.\w+_flag{re.escape(flag)}", "", text)
        assert "error: race" in static_faults(broken)
        assert "error: race" in dynamic_faults(broken, 2, 0)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed):
    flags = ["--plan-goal=size", limit([8, 8, 2, 1][seed % 4])]
    assert_clean(
        synchronise(random_program(seed), *flags).replace(
            "%trips: index)", "%trips: index, %pattern: index)"
        )
    )


@pytest.mark.parametrize("seed", range(80))
def test_random_pipelines(seed):
    text = synchronise(random_pipeline(seed), limit([8, 6, 3, 1][seed % 4]))
    assert not has_full_barrier_in_a_loop(text)
    assert_clean(text, (0, 1, 2, 7), (0, 5))


@pytest.mark.parametrize("seed", range(16))
def test_a_second_run_adds_nothing(seed):
    text = synchronise(random_pipeline(seed, scalars=seed % 2))
    assert run("pto-opt", "--pto-insert-sync", text=text).stdout == run("pto-opt", text=text).stdout


@pytest.mark.parametrize("seed", range(16))
def test_own_flags_with_gaps_are_completed(seed):
    dice, text = random.Random(seed), synchronise(random_pipeline(seed))
    for pipes in sorted(set(re.findall(r"_flag\w*\[(<\w+>, <\w+>)", text))):
        if dice.random() < 0.5:
            text = re.sub(rf"pto\.\w+_flag\w*\[{pipes}.*", "", text)
    text = re.sub(r"scf.if .*\s*pto.barrier.*\s*} {pto.if_overlap}", "", text)
    text = re.sub(r"pto.barrier.*", lambda match: dice.choice(["", match[0]]), text)
    assert_clean(run("pto-opt", "--pto-insert-sync", text=text).stdout, (0, 2, 7), (0, 5))


@pytest.mark.parametrize("seed", range(16))
def test_two_pointers_to_one_buffer(seed):
    text = synchronise(random_pipeline(seed, scalars=seed % 2))
    assert static_faults(text) == ""
    for scalars in [(1, 0), (3, 5), (7, 2)]:
        assert dynamic_faults(with_one_buffer(text), *scalars) == "", scalars


def test_the_guards_are_what_orders_one_buffer():
    k = Kernel()
    tile, result = k.tile(), k.tile()
    with k.loop():
        k.store(k.add(k.load(tile), tile, result))
    text = with_one_buffer(synchronise(k.text(), "--plan-as-written"))
    assert dynamic_faults(text, 2, 0) == ""
    assert "error: race" in dynamic_faults(text.replace("cmpi slt", "cmpi sgt"), 2, 0)


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_a_cube_and_vector_pair(arch):
    flags = [EXAMPLES / "attention.pto", f"--pto-arch={arch}", "--enable-insert-sync"]
    assert static_faults(run("ptoas", *flags, "--emit-pto-ir").stdout) == ""
    run("pto-run", *flags, "--check-sync", *"_____", 700)


@pytest.mark.shared
@pytest.mark.parametrize(
    "path", sorted((SHARED / "cases" / "plan").glob("*.pto")), ids=lambda path: path.stem
)
def test_the_plan_cases(path):
    plain = run("ptoas", path, "--emit-pto-ir", check=False)
    result = run("ptoas", path, "--emit-pto-ir", "--enable-insert-sync", check=False)
    assert (result.returncode, result.stderr) == (plain.returncode, plain.stderr)
    if result.returncode == 0:
        assert static_faults(result.stdout) == ""
        run("pto-run", path, "--enable-insert-sync", "--check-sync")
        run("ptoas", path, "--enable-insert-sync")
