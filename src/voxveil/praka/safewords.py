"""Safewords that few users hold sensitive, so that no replacement does harm of its own."""

import hashlib
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from voxveil.errors import InputError
from voxveil.keywords import safewords as lists
from voxveil.keywords.matching import Keyword
from voxveil.schemas.praka_tables import ESTIMATES, Estimate
from voxveil.storage import file_sha256, write_atomically
from voxveil.validation import AnyPath, LocalPath, Validated

log = logging.getLogger(__name__)

_HEADER = ",".join(lists.COLUMNS) + "\n"


class _Options(Validated):
    estimates: LocalPath
    safewords: LocalPath
    candidates: LocalPath | None = None
    max_share: float = Field(0.01, ge=0, le=1)


@dataclass(frozen=True)
class SafewordsChosen:
    safewords: Path
    kept: int
    left_out: int
    not_surveyed: int  # of those kept: the vocabulary does not have them
    too_few_users: bool = False  # the error margin alone exceeds max_share


def praka_safewords(estimates: AnyPath, safewords: AnyPath, **options: Any) -> SafewordsChosen:
    """Write buckets for `sanitize --safewords`.

    A candidate is left out if the upper bound of its interval exceeds `max_share` of the users.
    """
    given = _Options.parse({"estimates": estimates, "safewords": safewords, **options})
    path = given.safewords
    if not given.estimates.is_file() or not ESTIMATES.wrote(given.estimates):
        raise InputError(f"{given.estimates} is not a file that `praka aggregate` wrote.")
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"The safewords are written as CSV. Name {path.with_suffix('.csv')}")
    rows = ESTIMATES.read_part(given.estimates, "safewords")
    ESTIMATES.check(rows, "safewords")
    surveyed = [(Keyword(row.word), row.upper > given.max_share * row.reports) for row in rows]
    sensitive = [word for word, exceeds_limit in surveyed if exceeds_limit and word.keys]
    candidates = lists.read_safewords(given.candidates) if given.candidates else lists.built_in()
    sample_size_warning = _format_sample_size_warning(rows[0], given.max_share)
    if not (kept := lists.without(candidates, sensitive)):
        raise InputError(
            f"No candidate is left. {sample_size_warning}"
            if sample_size_warning
            else "Every candidate may be commonly sensitive. Give others with --candidates."
        )
    _write_list(path, (_HEADER + "".join(",".join(row) + "\n" for row in kept)).encode())
    if sample_size_warning:
        log.warning(sample_size_warning)
    known = {word.keys for word, _ in surveyed}
    unknown = sum(Keyword(row.word).keys not in known for row in kept)
    left_out_count = len(candidates) - len(kept)
    return SafewordsChosen(path, len(kept), left_out_count, unknown, bool(sample_size_warning))


def _format_sample_size_warning(row: Estimate, max_share: float) -> str | None:
    """Return a message if a word that no user holds sensitive would usually be left out.

    Every row has the same margin, whose share of the users falls with their square root.
    """
    margin_share = (row.upper - row.estimate) / row.reports
    if margin_share <= max_share:
        return None
    remedy = "Raise --max-share."
    if max_share:
        required_count = math.ceil(row.reports * (margin_share / max_share) ** 2)
        remedy = f"Collect at least {required_count:,} reports, or raise --max-share."
    return (
        f"Too few users: with {row.reports:,}, the error margin is {100 * margin_share:.3g}% of "
        f"them, above --max-share {max_share:g}, so most harmless words are left out too. {remedy}"
    )


def _write_list(path: Path, content: bytes) -> None:
    """Write `content`, unless `path` holds a list that this command did not write.

    A user's own or edited list has the same columns, so a hidden file records the checksums.
    """
    checksum_path = path.with_name(f".{path.name}.sha256")
    checksums = [hashlib.sha256(content).hexdigest()]
    if path.exists():
        recorded = checksum_path.read_text("ascii").split() if checksum_path.exists() else []
        if not path.is_file() or (existing := file_sha256(path)) not in [*recorded, *checksums]:
            raise InputError(
                f"{path} exists, and was edited or not written by `praka safewords`, so it is left "
                "as it is. Name another file, or delete it."
            )
        checksums.append(existing)  # it stays valid if the second write is interrupted
    write_atomically(checksum_path, "\n".join(checksums).encode())
    write_atomically(path, content)
