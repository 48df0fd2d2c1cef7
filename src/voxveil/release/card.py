"""A release's description as files: release.json for programs, and the data card for people."""

import dataclasses
import json
import re
from importlib.metadata import version
from typing import Any

from voxveil.methods import SANITIZERS
from voxveil.release.description import DESCRIPTION_FILE, FORMAT, Description

CARD_FILE = "DATA_CARD.md"

# A layout does not prove which corpus it holds, so the card gives these only as a pointer.
_KNOWN_CORPORA = {
    "librispeech": "LibriSpeech (Panayotov, Chen, Povey and Khudanpur), that is CC BY 4.0",
    "common_voice": "Mozilla Common Voice, that is CC0 1.0",
    "spontaneous_speech": "Mozilla Common Voice Spontaneous Speech, that is CC0 1.0",
    "aishell": "AISHELL-1 (Beijing Shell Shell Technology), that is Apache-2.0",
}


def card_files(about: Description) -> dict[str, bytes]:
    header = {"format": FORMAT, "voxveil": version("voxveil"), "audited": bool(about.audit)}
    description = json.dumps(header | dataclasses.asdict(about), indent=2) + "\n"
    return {DESCRIPTION_FILE: description.encode(), CARD_FILE: _card(about).encode()}


def _card(about: Description) -> str:
    hides = about.method in SANITIZERS
    aim = "hide who speaks" if hides else "hinder voice cloning"
    labels = "One speaker's clips share a label" if about.linked else "Each clip has its own label"
    facts = "".join(f"| {name} | {value} |\n" for name, value in _facts(about).items() if value)
    warnings = "\n".join(f"- {note}" for note in about.warnings)
    words = "other words" if about.words_replaced else "words"
    return f"""\
# Data card

Speech treated by voxveil {version("voxveil")} to {aim}.
{"It **passed** its audit." if about.audit else "This release is **unaudited** (--skip-audit)."}

| | |
|---|---|
{facts}
Speaker, chapter and clip names are keyed pseudonyms, and `manifest.parquet` lists the clips.
`voxveil verify .` checks the release, and `sha256sum -c SHA256SUMS` its files alone.

## Licence and credit

{_licence(about)}

{_audit(about.audit) if about.audit else ""}## What this does not protect against

{warnings}
- {"" if hides else "This is not anonymity. "}{labels}. The {words} are unchanged: they can name a
  person, or tie clips together.
- Where the original corpus is public, the transcripts and the clips' lengths lead back to it, and
  so to the untreated voices.
- A withdrawal cannot recall copies that were made before it.
"""


def _facts(about: Description) -> dict[str, object]:
    settings = ", ".join(f"{k} {v}" for k, v in about.settings.items() if v is not None)
    return {
        "Clips": f"{about.released} released, {about.dropped} dropped and {about.withdrawn} "
        f"withdrawn, of {about.found} found",
        "Speakers": str(about.speakers),
        "Audio": f"{about.hours:.2f} hours; mono, 16 kHz, 16-bit, lossless",
        "Languages": ", ".join(about.languages),
        "Layout": about.layout,
        "Metadata kept": _as_text(", ".join(about.kept_columns)),
        "Method": f"{about.method}{settings and ': '}{settings}",
        "Words replaced": about.words_replaced,
        "Trained against": ", ".join(map(_named, about.surrogates)),
        "Made with": ", ".join(map(_named, about.other_models)),
    }


def _licence(about: Description) -> str:
    if about.licence:
        lines = [f"The source's licence, which still applies: {_as_text(about.licence)}"]
    else:
        known = (
            f" If it is {_KNOWN_CORPORA[about.layout]}." if about.layout in _KNOWN_CORPORA else ""
        )
        lines = [f"The source's licence still applies, but the publisher has not stated it.{known}"]
    return "\n\n".join([*lines, f"Credit: {_as_text(about.credit or 'not stated.')}"])


def _audit(audit: dict[str, Any]) -> str:
    sample, models = audit["sample"], audit["models"]
    used = "; ".join(
        f"{role}: {', '.join(_as_text(model['name']) for model in members)}"
        for role, members in models.items()
        if members
    )
    tried = "attacked and cloned" if models["cloners"] else "attacked"
    lines = [
        "## Audit\n",
        f"All {sample['checked_clips']} clips were checked, and {sample['attacked_clips']} of "
        f"{sample['speakers']} speakers were {tried}.",
        f"Models ({used}).",
        "Each figure is that of the least favourable judge and attack.\n",
        *(f"- {figure['text']}." for figure in audit["headline"]),
        *(f"- {note}" for note in audit["notes"]),
    ]
    return "\n".join(lines) + "\n\n"


def _named(model: dict[str, str]) -> str:
    return f"`{model['name']}` (SHA-256 {model['sha256'][:12]})"


def _as_text(text: str) -> str:
    """What a user wrote makes no link, markup or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
