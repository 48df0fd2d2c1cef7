"""Which words `sanitize` takes out, and what it puts in their place."""

from typing import Annotated, Literal, Self

from pydantic import field_validator, model_validator

from voxveil.validation import LISTED, LOWER_CASE, LocalPath, Validated, known_name

# What --redact takes, and the word class of what it finds.
KINDS = {"names": "name", "places": "place", "organisations": "organisation", "numbers": "number"}


class KeywordSettings(Validated):
    keywords: LocalPath | None = None
    redact: Annotated[tuple[str, ...], LISTED] = ()
    replacement: Annotated[Literal["safeword", "silence", "tone"], LOWER_CASE] = "safeword"
    safewords: LocalPath | None = None
    spotter: Annotated[Literal["all", "dtw"], LOWER_CASE] = "all"

    @property
    def active(self) -> bool:
        return bool(self.keywords or self.redact)

    @field_validator("redact")
    @classmethod
    def _known_kinds(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not names:  # as from a shell variable that was never set
            raise ValueError(f"name one or more of {', '.join(KINDS)}")
        chosen = {known_name(n.lower().replace("z", "s"), KINDS, "Cannot redact") for n in names}
        return tuple(name for name in KINDS if name in chosen)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.model_fields_set and not self.active:
            raise ValueError(f"{min(self.model_fields_set)} needs --keywords or --redact")
        if self.safewords and self.replacement != "safeword":
            raise ValueError(f"--safewords has no use with --replacement {self.replacement}")
        if self.redact and self.spotter == "dtw":
            raise ValueError("--redact needs the recogniser, so leave out --spotter dtw")
        return self
