"""The manual's commands, examples and links, and its generated page."""

import importlib.util
import re
import shutil
import sys
from pathlib import Path

import pytest
from manual import PAGES, Checkout, anchors_of, blocks_of, prose_of, shows, spans_of
from support import EXAMPLES, ROOT, need_model, run

OPS = ROOT / "docs/ops.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def walks():
    """Each page, once for each set of needs that its blocks have."""
    for page in PAGES:
        for needs in sorted(
            {each.needs for each in blocks_of(page) if not is_output(each)}, key=sorted
        ):
            name = "-".join([page.name, *sorted(needs)])
            marks = [getattr(pytest.mark, need) for need in needs & {"gpu", "nvcc", "shared"}]
            if "torch" in needs and not importlib.util.find_spec("torch"):
                marks.append(pytest.mark.skip(reason=f"{name} needs PyTorch"))
            yield pytest.param(page, needs, id=name, marks=marks)


def is_output(block):
    return "output" in block.marks


def blocks_for(page, needs):
    """The blocks that can run. An output goes with the block that prints it."""
    blocks = []
    runs = True
    for block in blocks_of(page):
        runs = runs if is_output(block) else block.needs <= needs
        if runs:
            blocks.append(block)
    return blocks


@pytest.mark.parametrize(("page", "needs"), list(walks()))
def test_the_blocks(page, needs, tmp_path):
    assert needs <= {"gpu", "nvcc", "shared", "torch", "model"}
    if "model" in needs:
        need_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    Checkout(tmp_path).follow(blocks_for(page, needs))


@each_page
def test_no_block_is_passed_over(page):
    assert not re.search(r"```|~~~", prose_of(page))
    blocks = list(blocks_of(page))
    for i, block in enumerate(blocks):
        if name := block.marks.get("save"):
            assert any(name in later.text for later in blocks[i + 1 :]), f"nothing uses {name}"


@each_page
def test_the_commands_in_the_text(page, tmp_path):
    checked = r"(\w+=\w+ )*(make\b|pytest |pip install |cmake |python tools/bench/)"
    commands = {span for span in spans_of(page) if re.match(checked, span)}
    if commands:
        checkout = Checkout(tmp_path)
        for command in sorted(commands):
            checkout.run_sh(command)


@each_page
def test_the_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = set(re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]+`", "", prose_of(page))))
    assert sorted(link for link in links if not resolves(link)) == []


@each_page
def test_the_paths(page):
    path = r"(cmake|docs|include|lib|python|scripts|test|tools)/[\w./-]+"
    paths = [span for span in spans_of(page) if re.fullmatch(path, span)]
    assert [each for each in paths if not (ROOT / each).exists()] == []


def test_the_readme_lists_every_page():
    assert [each for each in PAGES[1:] if f"](docs/{each.name})" not in PAGES[0].read_text()] == []


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


@pytest.mark.parametrize("tool", ["ptoas", "pto-run", "pto-pack", "pto-opt"])
def test_every_flag_is_described(tool):
    # The rest of pto-opt's flags are mlir-opt's.
    flag = r"--(?:pto|tile)-[\w-]+" if tool == "pto-opt" else r"--?[\w-]+"
    flags = set(re.findall(rf"^ +({flag})", run(tool, "--help").stdout, re.MULTILINE))
    pages = [ROOT / "docs/command-line.md", *[ROOT / "docs/packing.md"] * (tool == "pto-pack")]
    spans = [span for page in (PAGES if tool == "pto-opt" else pages) for span in spans_of(page)]
    assert flags and flags - flags_in(" ".join(spans)) == set()


@each_page
def test_the_flags_in_the_text_exist(page):
    for span in spans_of(page):
        tool, _, rest = span.partition(" ")
        if tool in ("ptoas", "pto-run", "pto-pack", "pto-opt") and flags_in(rest):
            assert flags_in(rest) <= flags_in(run(tool, "--help-hidden").stdout), span


def test_the_picture_is_of_todays_plan(tmp_path):
    report = tmp_path / "plan.html"
    run("ptoas", EXAMPLES / "attention.pto", "--enable-insert-sync", f"--plan-report={report}")
    in_the_picture = [
        "32,697 cycles, and 32,841 with the flags",
        "The peak is 188,928 of 196,608 bytes, with 131,072 reserved",
        "No plan of these ops needs less than 180,736",
    ]
    missing = [words for words in in_the_picture if words not in report.read_text()]
    assert missing == [], f"take docs/images/plan.png again, from {report}"


@pytest.mark.parametrize(
    ("script", "page"), [("op_reference.py", "ops.md"), ("tile_reference.py", "tile-ops.md")]
)
def test_a_reference_is_current(script, page, tmp_path):
    build = Path(shutil.which("pto-opt")).parents[1]
    build = build if (build / "build.ninja").exists() else ROOT / "build"
    run(sys.executable, ROOT / "scripts" / script, build, tmp_path / page)
    is_current = (tmp_path / page).read_text() == (ROOT / "docs" / page).read_text()
    assert is_current, f"docs/{page} is stale: run `make docs`"


def syntax_pattern(form):
    """A form of the op reference, as a pattern for text without spaces."""
    anything = r"(?:[^%]|%\w+)+?"
    words = {"[[": "(?:", "]]": ")?", "{...}": r"(?:\{.*\})?", "T": "[^%]+?", "T...": "[^%]+?"}

    def pattern(word):
        if word[0] == "%":
            return r"(?:%[\w#]+,?)*" if word.endswith("...") else r"%[\w#]+"
        return anything if word[0] == "$" else words.get(word, re.escape(word))

    tokens = re.findall(r"\[\[|\]\](?!\])|\{\.\.\.\}|[%$]?\w+(?:\.\.\.)?|\S", form)
    return "".join(map(pattern, tokens))


def test_the_op_reference_has_the_syntax_that_is_printed():
    forms = {name: [] for name in re.findall(r"^\| `([\w.]+)` \|", OPS.read_text(), re.MULTILINE)}
    for table in re.findall(r"\| Op \| Syntax \|\n.*\n((?:.+\n)+)", OPS.read_text()):
        for names, syntax in re.findall(r"\| (.*?) \| (.*) \|", table):
            for name in re.findall(r"`(.*?)`", names):
                forms[name] = re.findall(r"`(.*?)`", syntax) or [""]
    usual = ["ins(%operands... : T...) outs(%last : T) {...}"]
    files = [
        each for each in (ROOT / "test/Dialect/PTO").glob("*.pto") if "invalid" not in each.name
    ]
    printed = "".join(run("pto-opt", each, "--split-input-file").stdout for each in files)
    ops = re.findall(r"^ *(?:%.*? = )?pto\.([\w.]+)(.*[^{\n])?$", printed, re.MULTILINE)
    assert len(ops) > len(forms)
    assert [
        f"pto.{name}{rest}"
        for name, rest in ops
        if not any(
            re.fullmatch(syntax_pattern(form), rest.replace(" ", ""))
            for form in forms[name] or usual
        )
    ] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```rust\nfn main() {}\n```", "nothing checks"),
        ("```\nwords\n```", "nothing checks"),
        ("<!-- skip -->\n```sh\ntrue\n```", "unknown marks"),
        ("```sh\nfalse\ntrue\n```", "failed with"),
        ("```sh\nmake nothing\n```", "No rule"),
        ("```sh\npytest test/python/test_nothing.py\n```", "there is no"),
        ("```sh\npip install '.[nothing]'\n```", "no extra"),
        ("```sh\npython tools/bench/scale.py --nothing\n```", "unrecognized"),
        ("```console\n$ echo 1\n2\n```", "printed"),
        ("```console\n$ false\n```", "wrong status"),
        ("```python\nprint(1)\n```\n<!-- output -->\n```text\n2\n```", "the output was"),
        ("```mlir\npto.nothing\n```", "error"),
        ("<!-- file: Makefile -->\n```cmake\nall:\n```", "differs"),
        ("<!-- excerpt: Makefile -->\n```text\nnothing:\n```", "not in"),
    ],
)
def test_a_wrong_block_fails(text, message, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text)
    with pytest.raises(AssertionError, match=message):
        Checkout(tmp_path).follow(blocks_of(page))


def test_dots_stand_for_lines_or_for_part_of_one():
    assert shows("a\n...\nd...f\n", "a\nb\nc\ndef\n")
    assert not shows("a...\nd\n", "a\nb\nd\n")
    assert not shows("a\n", "a\nb\n")
