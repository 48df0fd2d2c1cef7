"""Methods: waveform in, waveform out, with no engine in sight."""

from collections.abc import Mapping
from typing import Any

from voxveil.methods import adaptive, conversion, enkidu, mcadams, respeak, resynthesis, voicemask
from voxveil.methods.base import Method, Sanitizer

# The first of each is its goal's default.
PROTECTORS: dict[str, Method] = {
    "adaptive": adaptive.METHOD,
    "conversion": conversion.METHOD,
    "enkidu": enkidu.METHOD,
}
SANITIZERS: dict[str, Sanitizer] = {
    "resynthesis": resynthesis.METHOD,
    "respeak": respeak.METHOD,
    "voicemask": voicemask.METHOD,
    "mcadams": mcadams.METHOD,
}
METHODS: dict[str, Method | Sanitizer] = {**PROTECTORS, **SANITIZERS}


def get_clip_method(name: str, settings: Mapping[str, Any]) -> Sanitizer | None:
    """Return what transforms each clip under the method `name`; None if a perturbation does.

    `settings` may be those stored in a release. One without `keep_timing` kept its timing.
    """
    if name == "resynthesis" and settings.get("keep_timing", True):
        return resynthesis.TIMED_METHOD
    return SANITIZERS[name] if name in SANITIZERS else PROTECTORS[name].renderer
