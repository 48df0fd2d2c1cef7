"""One job's settings, whether they came from flags or from Python."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator

from voxveil.audit.settings import MOST_POOLED_CLIPS, AuditSettings, Goal
from voxveil.buckets import is_remote
from voxveil.corpora import LAYOUTS
from voxveil.corpora.base import is_audio, language_tag
from voxveil.engines import Engines
from voxveil.errors import InputError
from voxveil.keywords.settings import KeywordSettings
from voxveil.methods import METHODS, PROTECTORS, SANITIZERS
from voxveil.sheets import plain_name
from voxveil.validation import LOWER_CASE, LocalPath, Place, Validated, known_name, suggest

_Statement = Annotated[str, Field(max_length=2000, coerce_numbers_to_str=True)]


def _column_names(given: Any) -> list[str]:
    listed = given if isinstance(given, list | tuple) else str(given).split(",")
    names = filter(None, (plain_name(str(name)) for name in listed))
    return sorted({"gender" if name == "sex" else name for name in names})


class Settings(Engines):
    corpus: Place
    out: Place | None = None
    processed: Place | None = None
    work: Place | None = None
    key: LocalPath | None = None
    layout: str | None = None
    language: str = "en"
    method: str
    method_settings: Validated
    models: Annotated[str, BeforeValidator(str)] = "standard"
    max_dropped: float = Field(0.05, ge=0, le=1)
    goal: Annotated[Goal, LOWER_CASE]
    keep_speakers: bool = False
    audit: AuditSettings
    content: KeywordSettings
    skip_audit: bool = False
    replace: bool = False
    dry_run: bool = False
    withdrawals: Place | None = None
    keep_columns: Annotated[tuple[str, ...], BeforeValidator(_column_names)] = ()
    licence: _Statement | None = None
    credit: _Statement | None = None

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From flat options, the method's and the audit's among them. None means the default."""
        given = {name: value for name, value in options.items() if value is not None}
        sanitizing = str(given.get("goal")).lower() == "sanitize"
        default = next(iter(SANITIZERS if sanitizing else PROTECTORS))
        method = known_name(given.pop("method", default), METHODS, "Unknown method")
        given.setdefault("goal", goal_of(method))
        check_names(given, method)
        if given.get("keep_speakers"):  # an attacker pools all that the labels link
            given.setdefault("pooled_clips", MOST_POOLED_CLIPS)
        parts: dict[str, type[Validated]] = {
            "method_settings": METHODS[method].settings,
            "audit": AuditSettings,
            "content": KeywordSettings,
        }
        for part, kind in parts.items():
            given[part] = kind.parse(
                {name: given.pop(name) for name in kind.model_fields & given.keys()}
            )
        settings = cls.parse({**given, "method": method})
        if settings.content.active and (method not in SANITIZERS or settings.processed):
            raise InputError("Only `voxveil sanitize` takes words out. Run that instead.")
        if settings.dry_run and not settings.out:
            raise InputError("Only protect and sanitize have a dry run. Leave dry_run out.")
        settings._check_places()
        return settings

    @field_validator("layout")
    @classmethod
    def _known_layout(cls, name: str) -> str:
        return known_name(name.replace("-", "_"), LAYOUTS, "Unknown layout")

    @field_validator("language")
    @classmethod
    def _language_tag(cls, text: str) -> str:
        if tag := language_tag(text):
            return tag
        raise ValueError("give a language tag, such as en, fr or zh-CN")

    @property
    def work_folder(self) -> Path:
        if self.work:
            return self.work
        if self.out:
            return Path(f"{self.out}.work")
        raise InputError("Name the work folder with --work.")

    def _check_places(self) -> None:
        check_secrets_have_a_place(self.out, self.work, self.key)
        places = {"the corpus": self.corpus, "the work folder": self.work_folder}
        if self.processed:
            places["the treated audio"] = self.processed
        if self.out:
            places["the release"] = self.out
            if is_audio(self.out.name):
                raise InputError(
                    f"{self.out} looks like a file, but a release is a folder: the audio comes "
                    f"with a data card and checksums. Try {self.out.with_suffix('')}"
                )
        for (inner, inner_path), (outer, outer_path) in itertools.permutations(places.items(), 2):
            if f"{inner_path}/".startswith(f"{str(outer_path).rstrip('/')}/"):
                raise InputError(
                    f"{inner.capitalize()} ({inner_path}) must not lie inside {outer}. "
                    "Give each a folder of its own."
                )


def check_secrets_have_a_place(out: Path | None, work: Path | None, key: Path | None) -> None:
    if is_remote(out) and not (work and key):
        raise InputError(
            "A release in a bucket needs --work and --key, so that no secret lands beside it."
        )
    if is_remote(work) and not key:
        raise InputError("A work folder in a bucket needs --key: the key is never stored in one.")


def goal_of(method: str) -> Goal:
    return "sanitize" if method in SANITIZERS else "protect"


def check_names(given: Iterable[str], method: str | None = None) -> None:
    """Refuses an unknown name, and one that belongs to another method than this."""
    shared = {*Settings.model_fields, *AuditSettings.model_fields, *KeywordSettings.model_fields}
    shared -= {"method_settings", "audit", "content"}
    own = {name: known.settings.model_fields for name, known in METHODS.items()}
    for name in sorted(set(given) - shared):
        owners = [owner for owner, fields in own.items() if name in fields]
        if not owners:
            raise InputError(
                f"Unknown setting {name!r}. {suggest(name, shared.union(*own.values()))}"
            )
        if method and method not in owners:
            raise InputError(
                f"{name} is not a setting of {method}. Leave it out, or use --method {owners[0]}."
            )
