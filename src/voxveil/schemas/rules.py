"""Rules that a column can carry in its annotation. Each names one Great Expectations check."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Rule:
    description: str
    expectation: str
    arguments: dict[str, Any] = field(default_factory=dict)
    only_when: tuple[str, str] | None = None  # another column, and its value


def required(only_when: tuple[str, str] | None = None) -> Rule:
    condition = " where {} is {}".format(*only_when) if only_when else ""
    return Rule(f"must have a value{condition}", "ExpectColumnValuesToNotBeNull", {}, only_when)


def absent(only_when: tuple[str, str]) -> Rule:
    description = "must be null where {} is {}".format(*only_when)
    return Rule(description, "ExpectColumnValuesToBeNull", {}, only_when)


def one_of(*values: str) -> Rule:
    description = f"must be one of {', '.join(values)}"
    return Rule(description, "ExpectColumnValuesToBeInSet", {"value_set": list(values)})


def between(low: float, high: float) -> Rule:
    bounds = {"min_value": low, "max_value": high}
    return Rule(f"must be from {low} to {high}", "ExpectColumnValuesToBeBetween", bounds)


def matches(pattern: str, meaning: str) -> Rule:
    return Rule(f"must be {meaning}", "ExpectColumnValuesToMatchRegex", {"regex": pattern})


UNIQUE = Rule("must be unique", "ExpectColumnValuesToBeUnique")
NOT_BLANK = Rule("must not be empty", "ExpectColumnValueLengthsToBeBetween", {"min_value": 1})
SHA256 = matches(r"^[0-9a-f]{64}$", "a SHA-256 in hex")
INNER_PATH = matches(r"^(?:\w[\w.-]*/)*\w[\w.-]*$", "a path inside its folder")
