"""Files as people save them, and output that a failure must not harm."""

import json
import os
import resource
import signal
import stat
import subprocess

import pytest
import tilewright as tw
from support import EXAMPLES, run

KERNEL = (EXAMPLES / "scale_rows.pto").read_text()
TABLE = "id,lower,upper,size\nqk,0,3,4096\nscores,2,9,6144\nout,0,9,2048\n"
COMMANDS = {
    "ptoas": lambda path: ["ptoas", path],
    "cuda": lambda path: ["ptoas", path, "--pto-arch=sm_90"],
    "pto-opt": lambda path: ["pto-opt", path, "--pto-plan-memory"],
    "pto-run": lambda path: ["pto-run", path],
    "pto-pack": lambda path: ["pto-pack", "--minimize", f"--input={path}"],
}
SAVED = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
}
KERNELS = {
    "tabs": KERNEL.replace(" ", "\t").encode(),
    "scripts": KERNEL.replace("\n", ' // 行ごと, строка, صف 🙂 "({<\n').encode(),
    "gbk": KERNEL.replace("\n", " // 每一行\n").encode("gbk"),
    "latin-1": ("// café\n" + KERNEL + "// déjà").encode("latin-1"),
}
TABLES = {
    "semicolons": TABLE.replace(",", ";").encode(),
    "tabs": TABLE.replace(",", "\t").encode(),
    "case": TABLE.replace("id,lower,upper,size", "ID,Lower,UPPER,Size").encode(),
    "order": "".join(",".join(row.split(",")[::-1]) + "\n" for row in TABLE.split()).encode(),
    "title": ("Buffers of layer 3,,,\n,,,\n" + TABLE).encode(),
}


def clean(command):
    return TABLE if command == "pto-pack" else KERNEL


def result_of(command, path, data):
    path.write_bytes(data)
    return run(*COMMANDS[command](path)).stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_saved_forms_give_the_same_result(command, tmp_path):
    forms = {name: save(clean(command)) for name, save in SAVED.items()}
    forms |= TABLES if command == "pto-pack" else KERNELS
    want = result_of(command, tmp_path / "clean", clean(command).encode())
    path = tmp_path / "déjà vu 100% (1)"
    assert [name for name, data in forms.items() if result_of(command, path, data) != want] == []


def test_python_reads_them_too(tmp_path):
    path = tmp_path / "déjà vu.pto"
    for data in [*(save(KERNEL) for save in SAVED.values()), *KERNELS.values()]:
        path.write_bytes(data)
        assert tw.load(path).name == "scale_rows"


def test_a_path_that_is_not_utf8_leaves_the_reports_valid(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.pto")
    path.write_text(KERNEL)
    for report in ("plan.json", "plan.html"):
        run("ptoas", path, f"--plan-report={tmp_path / report}")
    assert "caf\ufffd.pto" in (tmp_path / "plan.html").read_text()
    (function,) = json.loads((tmp_path / "plan.json").read_text())["functions"]
    assert "caf\ufffd.pto" in function["spaces"][0]["buffers"][0]["location"]


@pytest.mark.parametrize("tool", ["ptoas", "pto-opt", "pto-run"])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            "\n \xa0module {}".encode(),
            ":2:2: error: unexpected character U+00A0 (a no-break space)",
        ),
        ("func.func @\u201cf\u201d".encode(), ":1:12: error: unexpected character U+201C"),
        ("\n\ufeffmodule {}".encode(), ":2:1: error: unexpected character U+FEFF (a byte-order"),
        (b"module {}\x1a", ":1:10: error: unexpected character U+001A"),
        (b"%caf\xe9", ":1:5: error: unexpected byte 0xE9; the file is binary, or was not saved as"),
        ("module {}".encode("utf-16-le"), ":1:2: error: unexpected byte 0x00"),
        (b"\xff\xfem", "it starts as UTF-16, but is not"),
    ],
)
def test_the_cause_is_named(tool, data, message, tmp_path):
    (tmp_path / "kernel.pto").write_bytes(data)
    result = run(tool, tmp_path / "kernel.pto", check=False)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.fixture(params=["ptoas", "pto-opt", "pto-pack"])
def write_to(request, tmp_path):
    """Runs a command that writes to a given path."""
    source = tmp_path / "input"
    source.write_text(clean(request.param))
    flag = "--output=" if request.param == "pto-pack" else "-o="

    def write(path, **options):
        command = [*COMMANDS[request.param](source), f"{flag}{path}"]
        options = {"stdout": subprocess.PIPE} | options
        return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)

    write.source = source
    return write


@pytest.fixture
def old(tmp_path):
    """An output that is alone in its folder."""
    path = tmp_path / "100%" / "output"
    path.parent.mkdir()
    path.write_text("old")
    return path


def assert_refused(result, message):
    assert result.returncode == 1 and message in result.stderr, result.stderr


def assert_untouched(old):
    assert old.read_text() == "old" and list(old.parent.iterdir()) == [old]


def test_bad_input_leaves_the_output(write_to, old):
    write_to.source.write_text("nonsense")
    assert_refused(write_to(old), "error:")
    assert_untouched(old)


def test_a_write_that_fails_halfway_leaves_the_output(write_to, old):
    result = write_to(old, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)))
    assert_refused(result, f"cannot write '{old}': File too large")
    assert_untouched(old)


def test_a_full_disk_is_an_error(write_to):
    assert_refused(write_to("/dev/full"), "No space left on device")
    with open("/dev/full", "w") as full:
        assert_refused(write_to("-", stdout=full), "No space left on device")


def test_an_unwritable_path_is_an_error(write_to, old):
    (old.parent.parent / "loop").symlink_to("loop")
    for path in (old.parent, old / "inside", old.parent / "absent/new", old.parent.parent / "loop"):
        assert_refused(write_to(path), f"cannot write '{path}'")
    assert_untouched(old)


@pytest.mark.skipif(os.geteuid() == 0, reason="test_a_read_only_file needs a user other than root")
def test_a_read_only_file(write_to, old):
    old.chmod(0o444)
    assert_refused(write_to(old), "Permission denied")
    assert_untouched(old)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(
    "command", ["ptoas - -o=", "pto-opt - -o=", "pto-pack --minimize --input=- --output="]
)
def test_a_killed_run_leaves_the_output(command, how, old):
    *words, flag = command.split()
    # A job in the background, as in CI, hands down an ignored SIGINT.
    words = ["env", "--default-signal=INT", *words, f"{flag}{old}"]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the command is under way when this returns.
        process.stdin.write(b"\n" * (1 << 20))
        process.stdin.flush()
        process.send_signal(how)
        assert process.wait(timeout=60) == -how
    assert_untouched(old)


def test_links_and_permissions_are_kept(write_to, old):
    want = write_to("-").stdout
    old.chmod(0o640)
    for target in (old, old.with_name("n" * 255)):
        link = old.parent.parent / "link"
        link.unlink(missing_ok=True)
        link.symlink_to(target.relative_to(link.parent))
        assert write_to(link).returncode == 0
        assert link.is_symlink() and target.read_text() == want
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
