"""Settings that users write: unknown names are refused, and every fault is one plain line."""

import difflib
import os
import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from voxveil.buckets import SCHEME, as_path, is_remote
from voxveil.errors import InputError

AnyPath = str | os.PathLike[str]

LOWER_CASE = BeforeValidator(lambda name: str(name).lower())
WORDS = BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)
LISTED = BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)


def _local(path: Any) -> Any:
    if "://" in str(path):
        raise ValueError("this must be a path on this machine")
    if path == "":
        raise ValueError("the path is empty")
    return path


LocalPath = Annotated[
    Path, BeforeValidator(_local), AfterValidator(lambda path: path.expanduser().resolve())
]


def _place(given: Any) -> Path:
    if not is_remote(given):
        if "://" in str(given):
            raise ValueError(f"give a path on this machine, or one that starts with {SCHEME}")
        return _LOCAL.validate_python(given)
    if not re.fullmatch(r"[\w.-]+(/.*)?", str(given).removeprefix(SCHEME)):
        raise ValueError(f"give it as {SCHEME}BUCKET/FOLDER")
    return as_path(str(given)).resolve()


_LOCAL = pydantic.TypeAdapter(LocalPath)
Place = Annotated[Path, PlainValidator(_place)]  # on this machine, or in a bucket


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


Workers = Annotated[int, Field(default_factory=_usable_cores, ge=1, le=1024)]


def suggest(name: object, known: Iterable[str]) -> str:
    """The closest known name as a question, or else all of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(str(name).lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."


def known_name(name: object, choices: Collection[str], complaint: str) -> str:
    """The choice that `name` means, in whatever letter case."""
    if str(name).lower() not in choices:
        raise InputError(f"{complaint} {name!r}. {suggest(name, choices)}")
    return str(name).lower()


class Validated(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, origin: str = "Setting") -> Self:
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            problem = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
            if fault["type"] == "extra_forbidden":
                owner: Any = cls
                for name in fault["loc"][:-1]:
                    owner = getattr(owner, "model_fields", {}).get(name)
                    owner = owner and owner.annotation
                known = getattr(owner, "model_fields", None)
                problem = f"unknown name. {suggest(fault['loc'][-1], known) if known else ''}"
            raise InputError(f"{origin} {place}".strip() + f": {problem}") from None
