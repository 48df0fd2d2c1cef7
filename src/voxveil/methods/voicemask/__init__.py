"""VoiceMask (Qian et al., 2017): each pitch period's spectrum is warped along frequency."""

from voxveil.methods.base import Sanitizer
from voxveil.methods.voicemask.settings import VoiceMaskSettings

METHOD = Sanitizer(
    version=1,
    settings=VoiceMaskSettings,
    load="voxveil.methods.voicemask.conversion:load",
    heeds=lambda clip, settings: settings.direction == "by-sex" and clip.sex,
    cost=0.004,
    limits=(
        "VoiceMask moves the formants and keeps the pitch, accent and rhythm. A modern verifier "
        "still recognises most speakers, and the warp can be largely undone."
    ),
)
