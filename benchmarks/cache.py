"""Results of slow outside tools, kept on disk under the hash of all that they depend on."""

import functools
import hashlib
import os
import pickle
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from samebits.codegen.tools import find_tool

FOLDER = Path(__file__).parent / ".cache"
T = TypeVar("T")


def cached(key: tuple[object, ...], compute: Callable[[], T]) -> T:
    path = FOLDER / hashlib.sha256(repr(key).encode()).hexdigest()
    if path.exists():
        return pickle.loads(path.read_bytes())
    value = compute()
    FOLDER.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as file:
        pickle.dump(value, file)
    os.replace(file.name, path)
    return value


@functools.cache
def version_of(tool: str) -> str:
    return subprocess.check_output([find_tool(tool), "--version"], text=True)
