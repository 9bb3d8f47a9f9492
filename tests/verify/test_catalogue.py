from pathlib import Path

from samebits.cli.main import main

PAGE = Path(__file__).parents[2] / "docs" / "rules.md"


def test_the_page_of_rules_is_current(capsys):
    assert main(["prove", "--list"]) == 0
    assert PAGE.read_text() == capsys.readouterr().out, "run: samebits prove --list > docs/rules.md"


def test_a_rule_is_listed_with_its_conditions(capsys):
    assert main(["prove", "--list", "fma_relu"]) == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("| `"))
    assert "has nsz" in row and row.endswith("| symbolic |")
