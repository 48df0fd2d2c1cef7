"""Errors whose message is meant for the user: the cause, then the remedy."""

import itertools
from collections.abc import Iterable
from typing import Any


class VoxveilError(Exception):
    """The run failed."""

    exit_code = 1


class InputError(VoxveilError):
    """The corpus, a path or a setting cannot be used as given."""

    exit_code = 2


class ModelError(VoxveilError):
    """A model cannot be fetched or loaded."""


class SchemaError(VoxveilError):
    """A table breaks one of its rules."""


class RefusedError(VoxveilError):
    """A gate refused the release. `result` is what the run would have returned."""

    exit_code = 3

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class ClipError(InputError):
    """One clip cannot be treated. In a job it is dropped, with this message as the reason."""


class ShortfallError(VoxveilError):
    """Training could not protect one speaker, who is dropped with this message as the reason."""


def some_of(names: Iterable[object], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    rest = iter(names)
    listed, more = ", ".join(map(str, itertools.islice(rest, shown))), sum(1 for _ in rest)
    return f"{listed} and {more} more" if more else listed


def one_line(error: BaseException) -> str:
    """The cause alone. Engines put a worker's whole traceback in their message, the cause last."""
    return str(error).strip().rpartition("\n")[2] or type(error).__name__
