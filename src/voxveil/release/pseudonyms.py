"""Keyed names that fit a layout's grammar, never collide and never equal a source id."""

import itertools
import re
from collections.abc import Container, Iterable, Iterator

from voxveil.keys import Key
from voxveil.schemas.tables import Pseudonym
from voxveil.spools import Index

_SLOT = re.compile(r"#+|%+")
_DRAWS_PER_WIDTH = 64


class Pseudonyms:
    """Names once issued are remembered, so a collision with a later clip cannot move them."""

    def __init__(self, key: Key, issued: Iterable[Pseudonym], source_ids: Container[str]) -> None:
        self._key, self._source_ids = key, source_ids
        self._issued = Index(
            (f"{row.form} {row.source}", row) for row in issued if row.pseudonym not in source_ids
        )
        self._taken = Index.of(row.pseudonym for row in self.issued)
        self._first_attempt: dict[str, int] = {}

    def __call__(self, form: str, source: str) -> str:
        if known := self._issued.get(f"{form} {source}"):
            return known.pseudonym
        for attempt in itertools.count(self._first_attempt.get(form, 0)):
            name = self._draw(form, source, attempt)
            if name not in self._taken and name not in self._source_ids:
                break
        if attempt >= _DRAWS_PER_WIDTH:  # the shorter names are used up
            self._first_attempt[form] = attempt - attempt % _DRAWS_PER_WIDTH
        self._taken[name], self._issued[f"{form} {source}"] = True, Pseudonym(form, source, name)
        return name

    @property
    def issued(self) -> Iterator[Pseudonym]:
        return self._issued.values()

    def _draw(self, form: str, source: str, attempt: int) -> str:
        (slot,) = _SLOT.findall(form)
        # A form that is nearly full grows by a digit.
        width = len(slot) + attempt // _DRAWS_PER_WIDTH
        secret = b"".join(
            self._key.derive("pseudonym", form, source, attempt, half) for half in (0, 1)
        )
        if slot[0] == "%":
            return form.replace(slot, secret.hex()[:width])
        lowest = 10 ** (width - 1)  # loaders that take ids for numbers would lose a leading zero
        return form.replace(slot, str(lowest + int.from_bytes(secret) % (9 * lowest)))
