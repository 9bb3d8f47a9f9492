"""How the command's own process ends."""

import os
import subprocess
import sys

import pytest

from support.compiling import MULTIPLY_ADD


def compile_to(stdout):
    command = [sys.executable, "-m", "samebits", "compile", "-", "--target", "sm_80"]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    return subprocess.run(
        command, input=MULTIPLY_ADD, stdout=stdout, stderr=subprocess.PIPE, text=True, env=buffered
    )


def test_all_output_arrives():
    done = compile_to(subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.rstrip().endswith("}")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
def test_a_full_disk_is_one_message_and_status_2():
    with open("/dev/full", "w") as full:
        done = compile_to(full)
    assert (done.returncode, done.stderr) == (2, "samebits: error: No space left on device\n")
