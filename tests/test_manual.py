"""The commands and the Python that the manual shows work, and print what it says they print.

In a `console` block each `$ ` line is run, and each line under it must be in its output, with
`...` for any text. In an `sh` block, the lines that start with `samebits` are run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "examples/README.md",
    "docs/commands.md",
    "docs/api.md",
    "docs/triton.md",
    "docs/checking.md",
]
BLOCK = re.compile(r"^```(console|sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def steps(language, block):
    """Each command with the lines that it must print; None where the page shows no output."""
    if language == "python":
        return []
    block = block.replace("\\\n", " ")
    if language == "sh":
        return [(line, None) for line in block.splitlines() if line.startswith("samebits")]
    sessions = (session.splitlines() for session in re.split(r"(?m)^\$ ", block)[1:])
    return [(command, shown) for command, *shown in sessions if "pip install" not in command]


def is_printed(shown, output):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
    return any(re.search(pattern, " ".join(line.split())) for line in output.splitlines())


def test_a_line_that_is_not_printed_is_noticed():
    assert is_printed("@f: ... proved", "first\n@f:   all inputs, proved")
    assert not is_printed("@f: ... proved", "@f: refuted\n@g: proved")


@pytest.mark.parametrize("page", PAGES)
def test_the_page_is_true(page, tmp_path, tool):
    text = (ROOT / page).read_text(encoding="utf-8")
    for name in sorted(set(re.findall(r"\$ ([\w.]+-22) ", text))):
        tool(name)
    if "--emit binary" in text:
        tool("ptxas"), tool("ld.lld-22")
    for folder in ("examples", "tests", "benchmarks"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TRITON_CACHE_DIR": str(tmp_path / "triton-cache"),
    }

    def run(command, shown):
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, text=True, capture_output=True
        )
        output = done.stdout + done.stderr
        if shown is None:
            assert done.returncode in (0, 1) and "Traceback" not in output, f"{command}\n{output}"
            return
        shows_failure = re.search("refuted|error:|unsupported", "".join(shown))
        shows_counterexample = done.returncode == 1 and " = 0x" in "".join(shown)
        is_expected = shows_counterexample or bool(done.returncode) == bool(shows_failure)
        assert is_expected, f"{command}\n{output}"
        assert [line for line in shown if line and not is_printed(line, output)] == [], output

    blocks = BLOCK.findall(text)
    assert blocks
    for language, block in blocks:
        for command, shown in steps(language, block):
            run(command, shown)
    if script := "\n".join(block for language, block in blocks if language == "python"):
        (tmp_path / "page.py").write_text(script, encoding="utf-8")
        run("python page.py", [])
