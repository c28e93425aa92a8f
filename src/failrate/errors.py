"""The errors that decide whose fault something was."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


class FailrateError(Exception):
    """An error that is explained in words, without a traceback."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors cross process boundaries, and subclasses have their own constructors.
        return _rebuild, (type(self), self.args), self.__dict__


def _rebuild(kind: type[FailrateError], args: tuple[Any, ...]) -> FailrateError:
    return kind.__new__(kind, *args)


class BadInput(FailrateError):
    """The user gave us something that we can't use (exit code 2)."""

    def __init__(
        self, cause: str, remedy: str = "", *, file: object = None, line: int | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.file = None if file is None else str(file)
        self.line = line

    def __str__(self) -> str:
        place = ""
        if self.file:
            place = f"{self.file}:{self.line}: " if self.line else f"{self.file}: "
        return f"{place}{self.cause}\n{self.remedy}".rstrip()


class RunAborted(FailrateError):
    """No further trial can measure anything: a bad key, say, or a full disk (exit code 4)."""

    def __init__(self, code: str, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}".rstrip())
        self.code = code
        self.cause = cause
        self.remedy = remedy


class SystemFailure(FailrateError):
    """The system under test broke, which makes a valid, failed trial.

    `kinds` are the names by which `system.invalid_on` can move this outside the user's
    boundary. The first is the one that is recorded.
    """

    def __init__(
        self, kind: str, message: str, *, detail: str | None = None, also: Iterable[str] = ()
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.kinds = (kind, *also)
        self.message = message
        self.detail = detail


class InvalidTrial(FailrateError):
    """This trial says nothing about the system. Without a `stage`, it is the current one."""

    def __init__(self, message: str, *, stage: str | None = None, detail: str | None = None):
        super().__init__(message)
        self.message = message
        self.stage = stage
        self.detail = detail


class MeasurementError(FailrateError):
    """A check couldn't reach a verdict. `details` are kept in the record beside the reason."""

    def __init__(self, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.details = details
