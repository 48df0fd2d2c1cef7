"""What an adversary does to released audio before cloning or scoring it."""

import pkgutil

from voxveil.attacks.case import Attack, Case
from voxveil.audio import Waveform

ATTACKS = {
    "quantisation": Attack("rounds to 8 bits", "signal:quantise"),
    "resampling": Attack("goes down to 8 kHz and back", "signal:resample"),
    "mel_inversion": Attack("rebuilds the audio from its mel spectrogram", "signal:invert_mel"),
    "wiener": Attack("filters out steady noise", "signal:wiener"),
    "subtraction": Attack("finds a repeating pattern and subtracts it", "subtraction:subtract"),
    "purifier": Attack("applies a network trained on other speakers' clips", "purifier:purify"),
    "equalising": Attack("restores the speaker's long-term spectrum", "informed:equalise", True),
    "warp_search": Attack("tries inverse frequency warps", "informed:search_warps", True),
}

UNATTACKED, CLEAN, NOISE, MATCHED_NOISE = "none", "clean", "noise", "matched_noise"
_CONTROLS = {NOISE: "controls:add_equal_noise", MATCHED_NOISE: "controls:add_matched_noise"}


def run_attack(name: str, case: Case) -> list[Waveform]:
    function = _CONTROLS.get(name) or ATTACKS[name].run
    return pkgutil.resolve_name(f"{__name__}.{function}")(case)
