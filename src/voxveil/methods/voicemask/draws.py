"""VoiceMask's random choices: how to warp, and where in a clip to choose again."""

import numpy as np
from scipy import ndimage

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import frame_powers, speech_level
from voxveil.audio.pitch import HIGH_VOICE
from voxveil.audio.warps import displacement, distortion
from voxveil.methods.voicemask.settings import VoiceMaskSettings

_MOST_MIX = 1.5  # in a compound, one warp may undo this much of the whole for the other to redo
_FRAME = SAMPLE_RATE // 100
_GAP_FRAMES = 15  # longer than the closure of a consonant, which lies inside a word
_GAP_LEVEL = 0.1


def choose_direction(
    settings: VoiceMaskSettings, sex: str | None, pitch: Waveform, generator: np.random.Generator
) -> int:
    """1 for up and -1 for down."""
    if settings.direction != "by-sex":
        return {"up": 1, "down": -1}.get(settings.direction) or int(generator.choice([-1, 1]))
    high = sex == "female" if sex else pitch.any() and np.median(pitch[pitch > 0]) > HIGH_VOICE
    return -1 if high else 1


def draw_warp(
    settings: VoiceMaskSettings, direction: int, generator: np.random.Generator
) -> tuple[float, float]:
    """Alpha and beta, with a distortion strength drawn evenly from the proper range."""
    if settings.alpha is not None:
        return direction * settings.alpha, 0
    strength = generator.uniform(settings.min_distortion, settings.max_distortion)
    mix = generator.uniform(-_MOST_MIX + 1, _MOST_MIX)
    share = {"bilinear": 1, "quadratic": 0}.get(settings.warp, mix)
    # Alone, a small alpha distorts by 4 alpha, and beta by pi beta / 6.
    factors = direction * strength * np.array([share / 4, (1 - share) * 6 / np.pi])
    for _ in range(4):
        factors *= strength / distortion(*factors)
    assert direction * displacement(*factors).mean() > 0
    return float(factors[0]), float(factors[1])


def draw_cuts(
    samples: Waveform, seconds: float | None, generator: np.random.Generator
) -> list[int]:
    """Samples in the middle of gaps between words, about `seconds` apart where gaps allow."""
    if seconds is None:
        return []
    quiet = frame_powers(samples, _FRAME) < (_GAP_LEVEL * speech_level(samples)) ** 2
    cuts, due = [], generator.uniform(0.5, 1.5) * seconds * SAMPLE_RATE
    for (gap,) in ndimage.find_objects(ndimage.label(quiet)[0]):
        middle = (gap.start + gap.stop) * _FRAME // 2
        if gap.stop - gap.start >= _GAP_FRAMES and middle >= due:
            cuts.append(middle)
            due = middle + generator.uniform(0.5, 1.5) * seconds * SAMPLE_RATE
    return cuts
