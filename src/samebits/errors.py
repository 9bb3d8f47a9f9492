"""The one family of exceptions. Each knows its exit status and, where there is one, its place."""

from typing import ClassVar, Self


class SamebitsError(Exception):
    """Anything that samebits reports to its user."""

    exit_status: ClassVar[int] = 2

    def __init__(self, message: str, *, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def at(self, *, file: str | None = None, line: int | None = None) -> Self:
        """Fill in the parts of the place that the raiser did not know."""
        self.file = self.file or file
        self.line = self.line or line
        return self

    def __str__(self) -> str:
        if self.file and self.line:
            return f"{self.file}:{self.line}: {self.message}"
        place = self.file or (self.line and f"line {self.line}")
        return f"{place}: {self.message}" if place else self.message

    @staticmethod
    def of(error: Exception) -> "SamebitsError":
        """Any failure as one of ours, for where the work must go on or end with a status."""
        if isinstance(error, SamebitsError):
            return error
        if isinstance(error, MemoryError):
            return InputError("out of memory")
        return SamebitsError(f"this is a bug in samebits: {error!r}")


class InputError(SamebitsError):
    """The input or the options are wrong, or past a stated limit."""


class MissingTool(SamebitsError):
    """An outside program, library or device is needed and was not found."""


class Unsupported(SamebitsError):
    """The input is valid, but uses something that the model does not cover."""

    exit_status = 3
