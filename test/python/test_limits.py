"""The limits of docs/limits.md. Every command runs under a cap on its memory and its CPU time."""

import resource
import subprocess

import pytest
import tilewright as tw
from support import run

MIB = 1 << 20
TOOLS = ["ptoas", "pto-opt", "pto-run"]


def capped(*command, memory=1024 * MIB, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, **options)


def assert_one_error(result, message):
    assert result.returncode == 1, result.stderr[:2000]
    (error,) = (line for line in result.stderr.splitlines() if "error: " in line)
    assert message in error


def function(body):
    return f"func.func @f(%p: !pto.ptr<f32>, %flag: i1) {{\n{body}\nreturn\n}}\n"


def attribute(text):
    return f"module attributes {{test.a = {text}}} {{}}"


def aliases(first, following, count):
    lines = [f"{first[0]}a0 = {first[1:]}"]
    lines += [
        f"{first[0]}a{i + 1} = {following.replace('_', f'{first[0]}a{i}')}" for i in range(count)
    ]
    return "\n".join(lines) + "\n"


def branches(depth):
    return function("scf.if %flag {\n" * depth + "}" * depth)


def tiles(count):
    lines = (f"%{i} = pto.alloc_tile : !t" for i in range(count))
    return "!t = !pto.tile_buf<vec, 1x8xf32>\n" + function("\n".join(lines))


def tile(shape):
    return function(f"%t = pto.alloc_tile : !pto.tile_buf<vec, {shape}xf32>")


N = 100_000
DEEP = "the nesting exceeds the limit of 512 levels"
BEYOND = {
    "regions": (lambda: branches(N), f":513:14: error: {DEEP}"),
    "modules": (lambda: "module {" * N + "}" * N, DEEP),
    "arrays": (lambda: attribute("[" * N + "]" * N), DEEP),
    "types": (lambda: attribute("!pto.ptr<" * N + "f32" + ">" * N), DEEP),
    "function types": (lambda: attribute("tuple<() -> " * N + "f32" + ">" * N), DEEP),
    "locations": (lambda: "module {} loc(" + '"a"(' * N + "unknown" + ")" * N + ")", DEEP),
    "signs": (lambda: attribute(f"affine_map<(d) -> ({'-' * N}d)>"), DEEP),
    "sums": (lambda: attribute(f"affine_map<(d)[s] -> (d{' * s + d' * N})>"), DEEP),
    "chained aliases": (lambda: aliases("!f32", "!pto.struct<_>", N), DEEP),
    "chained locations": (lambda: aliases("#loc(unknown)", 'loc("a"(_))', N), DEEP),
    "doubled aliases": (lambda: aliases("#0", "[_, _]", 64), "alias exceeds the limit of 1 MiB"),
    "doubled structs": (lambda: aliases("!f32", "!pto.struct<_, _>", 12), "limit of 4096 fields"),
    "tiles": (lambda: tiles(250_001), ":250003:11: error: the file exceeds the limit of 250000"),
    "a tile": (lambda: tile("4097x4096"), "exceeds the limit of 16777216 elements"),
    "a tile of 2^64": (lambda: tile("4294967296x4294967296"), "exceeds the limit of 16777216"),
}


@pytest.mark.parametrize("name", BEYOND)
def test_input_beyond_a_limit_is_refused(name, tmp_path):
    make, message = BEYOND[name]
    path = tmp_path / "input.pto"
    path.write_text(make())
    for tool in TOOLS:
        assert_one_error(capped(tool, path), message)
    with pytest.raises(tw.Error, match=message):
        tw.load(path)


@pytest.mark.parametrize("flags", ["--enable-insert-sync", "--emit-pto-ir"])
def test_input_at_the_limit_of_nesting_compiles(flags):
    assert capped("ptoas", flags, input=branches(511)).returncode == 0
    assert_one_error(capped("ptoas", flags, input=branches(512)), DEEP)


def test_brackets_count_only_while_they_are_open():
    brackets = "([{<" * 600
    sets = ", ".join(["affine_set<(d) : (d - 1 >= 0, d + 1 <= 9)>"] * 600)
    text = f"// {brackets}\n" + attribute(f'["\\"{brackets}\\\\", {sets}, {"-1, " * 600} 0]')
    assert capped("pto-opt", input=text).returncode == 0


def test_an_alias_ends_where_the_ops_begin():
    uses = "\n".join(f"func.func private @f{i}(!a9)" for i in range(500))
    assert capped("pto-opt", input=aliases("!f32", "tuple<_, _>", 9) + uses).returncode == 0


def test_bytecode_has_the_same_limit_on_tiles(tmp_path):
    # Escapes hide the name from the check of text.
    text = tiles(250_001).replace("pto.alloc_tile : !t", '"pto\\2Edeclare_tile"() : () -> !t')
    unchecked = "--mlir-very-unsafe-disable-verifier-on-parsing"
    run("pto-opt", unchecked, "--emit-bytecode", "-o", tmp_path / "many", text=text)
    assert_one_error(capped("ptoas", tmp_path / "many"), "exceeds the limit of 250000 tiles")


@pytest.mark.parametrize(
    "command", [*([each] for each in TOOLS), ["pto-pack", "--minimize", "--input"]]
)
def test_a_file_that_is_too_large_or_endless(command, tmp_path):
    with (tmp_path / "large").open("w") as file:
        file.truncate(256 * MIB + 1)
    message = "exceeds the limit of 256 MiB"
    assert_one_error(capped(*command, tmp_path / "large", memory=128 * MIB), message)
    with open("/dev/zero") as endless:
        assert_one_error(capped(*command, "-", stdin=endless), message)


def test_a_lack_of_memory_is_an_error():
    assert_one_error(capped("ptoas", input=tiles(250_000), memory=96 * MIB), "out of memory")


def test_the_largest_sizes_do_not_overflow():
    large = "pto.alloc_multi_tile : !pto.multi_tile_buf<vec, 4096x4096xi64, count=16>"
    uses = "\n".join(
        f"%m{i} = {large}\n%t{i} = pto.multi_tile_get %m{i}[%c] : {large.partition(': ')[2]} -> !t"
        for i in range(3)
    )
    body = f"%c = arith.constant 15 : index\n{uses}\npto.tadd ins(%t0, %t1 : !t, !t) outs(%t2 : !t)"
    text = "!t = !pto.tile_buf<vec, 4096x4096xi64>\n" + function(body)
    assert_one_error(capped("pto-opt", "--pto-plan-memory", input=text), "vec overflow")
