"""Write a result so that a failure, at any moment, leaves an existing file as it was."""

import os
import stat
import sys
from collections.abc import Iterable

from samebits.errors import InputError

Identity = tuple[int, int]


def identities(paths: Iterable[str]) -> set[Identity]:
    """What tells the ordinary files among these from all others, whatever their names."""
    files = (os.stat(path) for path in paths if path != "-" and os.path.isfile(path))
    return {(file.st_dev, file.st_ino) for file in files}


def write_output(path: str, content: bytes) -> None:
    """`-` is standard output."""
    if path in ("-", "/dev/stdout"):
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        return
    try:
        _write_file(path, content)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", file=path) from None


def _write_file(path: str, content: bytes) -> None:
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode is not None and not stat.S_ISREG(mode):  # a device or a pipe must not be replaced
        with open(path, "wb") as stream:
            stream.write(content)
        return
    final = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(final), f".samebits-{os.urandom(8).hex()}")
    try:
        with open(temporary, "xb") as stream:
            stream.write(content)
        if mode is not None:
            os.chmod(temporary, stat.S_IMODE(mode))
        os.replace(temporary, final)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)
