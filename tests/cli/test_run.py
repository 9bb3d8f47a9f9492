"""`samebits run` as a user types it."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from samebits.cli.main import main
from support.kernels import assembly, kernel

FUNCTIONS = """define half @f(half %a, half %b) {
  %product = fmul half %a, %b
  %sum = fadd half %product, 1.0
  ret half %sum
}
define i32 @g() {
  ret i32 -1
}
"""
SCALE = kernel(
    "sm_90",
    """
  %from = getelementptr bfloat, G %x, i32 %i
  %to = getelementptr bfloat, G %y, i32 %i
  %v = load bfloat, G %from
  %w = fmul bfloat %v, %a
  store bfloat %w, G %to""",
    "G %x, G %y, bfloat %a",
)
X = np.arange(128).astype(ml_dtypes.bfloat16)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("f.ll").write_text(FUNCTIONS)
    Path("k.ll").write_text(SCALE)
    np.save("x.npy", X)
    np.save("y.npy", np.zeros_like(X))
    return lambda line: (main(["run", *line.split()]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [("0x4000 3", "0x4700 7.0"), ("-inf 2", "0xfc00 -inf"), ("-5e-1 -.5", "0x3d00 1.25")],
)
def test_a_result_is_its_bits_then_its_value(run, arguments, printed):
    assert run(f"f.ll {arguments} --function f") == (0, printed + "\n", "")


def test_a_file_of_several_functions_needs_a_name(run):
    status, _, error = run("f.ll")
    assert (status, "--function: f, g" in error) == (2, True)
    assert run("f.ll --function g")[:2] == (0, "0xffffffff -1\n")
    assert run("f.ll --function h")[0] == 2


@pytest.mark.parametrize("target", [None, "sm_90", "gfx942"])
def test_a_trace_shows_each_instructions_result(run, target):
    Path("code").write_text(text := assembly(FUNCTIONS, target) if target else FUNCTIONS)
    lines = run("code --function f 2 3 --trace")[1].splitlines()
    at = next(number for number, line in enumerate(lines) if "mul" in line)
    assert "mul" in text.splitlines()[int(lines[at].partition(":")[0]) - 1]
    assert lines[at + 1].endswith("4600 6.0")
    assert lines[-1].endswith("4700 7.0")


def test_a_kernels_trace_follows_one_thread(run):
    assert "%w = 0x4306 134.0" in run("k.ll --grid 2 --block 64 --trace-thread 67 x.npy y.npy 2")[1]


@pytest.mark.parametrize("file", ["k.ll", "k.ptx"])
def test_buffers_are_saved_under_their_names_and_inputs_kept(run, file):
    Path("k.ptx").write_text(assembly(SCALE, "sm_90"))
    assert run(f"{file} --grid 2 --block 64 --save out/new x.npy y.npy -2")[:2] == (0, "")
    assert np.array_equal(np.load("out/new/y.npy").view(X.dtype), X * X.dtype.type(-2))
    assert np.array_equal(np.load("out/new/x.npy").view(X.dtype), X)
    assert not np.load("y.npy").view(X.dtype).any()


def test_a_functions_array_result_is_saved(run):
    np.save("a.npy", np.float16([1, 2]))
    assert run("f.ll --function f a.npy 2")[1] == "0x4200 3.0\n0x4500 5.0\n"
    assert run("f.ll --function f a.npy 2 --save out")[:2] == (0, "")
    assert np.load("out/result.npy").tolist() == [3, 5]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--save . x.npy y.npy", "overwrite"),
        ("--save link x.npy y.npy", "overwrite"),
        ("--save k.ll x.npy y.npy", "this is a file"),
        ("--save out x.npy other/x.npy", "under one name"),
    ],
)
def test_saving_loses_nothing(run, words, message):
    Path("link").symlink_to(".")
    Path("other").mkdir()
    np.save("other/x.npy", X)
    status, _, error = run(f"k.ll --grid 2 --block 64 {words} 2")
    assert (status, message in error) == (2, True)
    assert not np.load("y.npy").view(X.dtype).any()


def test_a_fault_names_file_line_and_thread_and_saves_nothing(run):
    status, _, error = run("k.ll --grid 3 --block 64 --save out x.npy y.npy 2")
    assert status == 2
    assert "k.ll:11: thread (0, 0, 0) of block (2, 0, 0): load of 2 bytes at byte 256" in error
    assert not Path("out").exists()


class Pickled:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("kind", ["objects", "text", "cut", "empty", "missing"])
def test_a_file_that_is_no_plain_array_is_refused(run, kind):
    contents = {"text": b"1 2 3", "cut": Path("x.npy").read_bytes()[:-1], "empty": b""}
    if kind == "objects":
        np.save("bad.npy", np.array([Pickled()]), allow_pickle=True)
    elif kind in contents:
        Path("bad.npy").write_bytes(contents[kind])
    status, _, error = run("k.ll --grid 1 --block 1 bad.npy y.npy 2")
    assert (status, "bad.npy" in error) == (2, True)
    assert not Path("unpickled").exists()
