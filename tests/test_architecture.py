"""Imports go one way, and the compiler and the model do not know each other."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "samebits"
BASE = ["errors", "records", "patterns", "formats", "targets", "ir", "asm", "ops"]
COMPILER = ["rewrite", "rules", "passes", "codegen"]
MODEL = ["terms", "semantics", "lift", "evaluate", "machine"]
TOP = ["verify", "api", "cli", "triton"]
HEAVY = {"numpy", "bitwuzla", "llvmlite"}


def may_import(layer: str, other: str) -> bool:
    chains = (BASE + COMPILER + TOP, BASE + MODEL + TOP)
    return any(layer in chain and other in chain[: chain.index(layer) + 1] for chain in chains)


def imports(path: Path) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def files_of(layer: str) -> list[Path]:
    return [*(SOURCE / layer).rglob("*.py"), *SOURCE.glob(f"{layer}.py")]


def test_the_order_itself():
    assert may_import("rules", "ir") and may_import("verify", "rules")
    assert not may_import("ir", "rules")
    assert not may_import("rules", "terms") and not may_import("lift", "codegen")


def test_every_layer_has_a_place_in_the_order():
    layers = {path.relative_to(SOURCE).parts[0] for path in SOURCE.rglob("*.py")}
    named = {layer.removesuffix(".py") for layer in layers if not layer.startswith("_")}
    assert named <= {*BASE, *COMPILER, *MODEL, *TOP}


@pytest.mark.parametrize("layer", BASE + COMPILER + MODEL + TOP)
def test_a_layer_imports_only_from_those_before_it(layer):
    wrong = [
        f"{path.relative_to(SOURCE)} imports {name}"
        for path in files_of(layer)
        for name in imports(path)
        if name.startswith("samebits.")
        and name != "samebits.__version__"
        and not may_import(layer, name.split(".")[1])
    ]
    assert wrong == []


def test_the_compiler_imports_a_heavy_library_only_in_its_worker():
    heavy = {
        path.relative_to(SOURCE).as_posix()
        for layer in BASE + COMPILER
        for path in files_of(layer)
        if HEAVY & {name.partition(".")[0] for name in imports(path)}
    }
    assert heavy == {"codegen/backend.py"}
