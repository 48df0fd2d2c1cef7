"""Comparing a treated clip with its original, with no model."""

import warnings

import numpy as np

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import frame_powers, spoken_frames
from voxveil.audio.pitch import track_pitch

PASSAGE_SECONDS = 30  # what Whisper hears at once

_STRETCH = SAMPLE_RATE // 2
_UNCHANGED_SHARE = 1e-4  # -40 dB
_ALIGNED_SAMPLES = SAMPLE_RATE // 20
_RESEMBLANCE = 0.7
_CLEARLY = 0.7
_FRAME = 160
_MOST_SNR = 100
_LEAST_VOICED_FRAMES = 20


def line_up(clean: Waveform, treated: Waveform) -> Waveform:
    """The treated clip, less any delay or padding of up to half a second that a tool added.

    One whose waveform does not resemble the original's is left as it is.
    """
    from scipy.signal import correlate

    if abs(len(clean) - len(treated)) > _STRETCH:
        return treated
    start = int(frame_powers(clean, _STRETCH).argmax()) * _STRETCH
    loudest = clean[start : start + _STRETCH]
    padded = np.pad(treated, (_STRETCH, 2 * _STRETCH))
    nearby = padded[start : start + len(loudest) + 2 * _STRETCH]
    energy = np.concatenate([[0], np.cumsum(nearby.astype(np.float64) ** 2)])
    scale = np.sqrt((energy[len(loudest) :] - energy[: -len(loudest)]) * (loudest @ loudest))
    likeness = np.abs(correlate(nearby, loudest, "valid", "fft")) / (
        scale + 1e-3 * scale.max() + 1e-20
    )
    best = int(likeness.argmax())
    if likeness[best] < _RESEMBLANCE:
        return treated
    # Voiced speech also matches itself a pitch period away, so a shift must be clearly better.
    shift = best if 1 - likeness[best] < _CLEARLY * (1 - likeness[_STRETCH]) else _STRETCH
    return padded[shift : shift + len(clean)]


def has_untreated_stretch(clean: Waveform, treated: Waveform) -> bool:
    """Whether half a second of speech is the original's, but for its volume."""
    length = min(len(clean), len(treated))
    stretch = min(_STRETCH, length)
    before, after = (
        clip[: length // stretch * stretch].reshape(-1, stretch) for clip in (clean, treated)
    )
    before_power, after_power, shared = (
        np.vecdot(a, b).astype(np.float64)
        for a, b in ((before, before), (after, after), (before, after))
    )
    spoken = before_power > 0.1 * before_power.mean()
    unchanged = shared**2 > (1 - _UNCHANGED_SHARE) * before_power * after_power
    return bool(np.any(spoken & unchanged))


def locate_passage(clean: Waveform, part: int, parts: int) -> tuple[int, int]:
    """Return the sample range of one of `parts` with equal amounts of speech, 30 s at most."""
    powers = frame_powers(clean, _FRAME)
    spoken = np.concatenate([[0], np.cumsum(spoken_frames(powers))])
    inner = np.searchsorted(spoken, spoken[-1] * np.arange(1, parts) / parts)
    first, last = [0, *inner.tolist(), len(powers)][part : part + 2]
    most = PASSAGE_SECONDS * SAMPLE_RATE // _FRAME
    if last - first > most:
        first += int(np.argmax(spoken[first + most : last + 1] - spoken[first : last - most + 1]))
        last = first + most
    return first * _FRAME, len(clean) if last == len(powers) else last * _FRAME


def cut_passage(
    clean: Waveform, treated: Waveform, part: int, parts: int
) -> tuple[Waveform, Waveform]:
    """Return the segment that `locate_passage` selects, from both signals."""
    start, stop = locate_passage(clean, part, parts)
    # Another tool may have changed the pace.
    stretch = 1 if _aligned(clean, treated) else len(treated) / len(clean)
    pieces = clean[start:stop], treated[int(start * stretch) : int(stop * stretch)]
    before, after = (np.pad(piece, (0, max(0, _STRETCH // 2 - len(piece)))) for piece in pieces)
    return before, after


def _aligned(clean: Waveform, treated: Waveform) -> bool:
    return abs(len(clean) - len(treated)) <= _ALIGNED_SAMPLES


def stoi_and_snr(clean: Waveform, treated: Waveform) -> tuple[float | None, float | None]:
    """None where the lengths differ, or where there is too little speech for STOI."""
    from pystoi import stoi

    if not _aligned(clean, treated):
        return None, None
    clean, treated = clean[: len(treated)], treated[: len(clean)]
    ratio = (float(clean.var()) + 1e-20) / (float((treated - clean).var()) + 1e-20)
    snr = float(np.clip(10 * np.log10(ratio), -_MOST_SNR, _MOST_SNR))
    with warnings.catch_warnings(record=True) as too_short:
        warnings.simplefilter("always", RuntimeWarning)  # pystoi warns, and returns 1e-5
        intelligibility = float(stoi(clean, treated, SAMPLE_RATE))
    return None if too_short else intelligibility, snr


def pitch_correlation(clean: Waveform, treated: Waveform) -> float | None:
    """Of log pitch, where both are voiced. None where the lengths differ or little is voiced."""
    if not _aligned(clean, treated):
        return None
    pitches = np.stack([track_pitch(clean[: len(treated)]), track_pitch(treated[: len(clean)])])
    voiced = np.log(pitches[:, pitches.all(axis=0)])
    if voiced.shape[1] < _LEAST_VOICED_FRAMES or not voiced.std(axis=1).all():
        return None
    return float(np.corrcoef(voiced)[0, 1])
