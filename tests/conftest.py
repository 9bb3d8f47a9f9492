"""Fixtures for every test."""

import os

import pytest

from samebits.codegen.tools import find_tool
from samebits.errors import MissingTool


@pytest.fixture(scope="session")
def tool():
    """`tool("llc-22")` is that program's path. Without it the test skips, but fails in CI."""

    def path_of(name: str) -> str:
        try:
            return find_tool(name)
        except MissingTool as error:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(str(error))

    return path_of
