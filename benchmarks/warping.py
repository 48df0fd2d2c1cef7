"""VoiceMask and McAdams on one core, beside VoicePrivacy's own McAdams.

    python -m benchmarks CORPORA warping --voiceprivacy SCRIPT

SCRIPT is anonymization/modules/mcadams/anonymise_dir_mcadams_rand_seed.py in a clone of
Voice-Privacy-Challenge/Voice-Privacy-Challenge-2024. Only its function `anonym_v2` is run.
"""

import ast
import pkgutil

import librosa.core.spectrum
import numpy as np
import scipy

from benchmarks import speech
from benchmarks.timing import cpu_seconds, faster
from voxveil.audio import SAMPLE_RATE
from voxveil.methods import SANITIZERS
from voxveil.methods.base import Equipment, Utterance


def theirs(script):
    # Importing the script would need the rest of its repository.
    (function,) = (n for n in ast.parse(script).body if getattr(n, "name", "") == "anonym_v2")
    names = {"np": np, "librosa": librosa, "scipy": scipy}
    exec(ast.unparse(function), names)
    return lambda clip: names["anonym_v2"](SAMPLE_RATE, clip)


def ours(name):
    method = SANITIZERS[name]
    disguise = pkgutil.resolve_name(method.load)(method.settings(), Equipment())
    return lambda clip: disguise(Utterance(clip), np.random.default_rng(0))


def cost(treat, clips):
    treat(clips[0][:SAMPLE_RATE])  # both compile on first use
    return cpu_seconds(lambda: list(map(treat, clips))) / (sum(map(len, clips)) / SAMPLE_RATE)


def run(options):
    if not options.voiceprivacy:
        yield "Not run: give --voiceprivacy SCRIPT."
        return
    whole = speech.decoded(own[0] for own in speech.readers(options.corpora))
    inputs = {
        "clips of 1 s": [clip[:SAMPLE_RATE] for clip in whole],
        "whole clips": whole,
        "one long clip": [np.concatenate(whole)],
    }
    for label, clips in inputs.items():
        baseline = cost(theirs(options.voiceprivacy.read_bytes()), clips)
        for name in ("voicemask", "mcadams"):
            yield faster(f"{name}, {label}, for each second", cost(ours(name), clips), baseline)
