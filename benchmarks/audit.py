"""An audit's work on one speaker, on one core, beside a per-file loop over the same models.

The loop has openai-whisper's own networks in floats, and pystoi. It shares voxveil's verifiers and
attacks, so what was gained in those does not show here.
"""

from collections import Counter
from functools import partial

import numpy as np
import whisper
from pystoi import stoi
from whisper.model import TextDecoder

from benchmarks import speech
from benchmarks.timing import cpu_seconds, faster
from voxveil.attacks import ATTACKS, MATCHED_NOISE, NOISE, Case, run_attack
from voxveil.attacks.purifier import Purifier
from voxveil.audio import SAMPLE_RATE
from voxveil.audio.levels import middle
from voxveil.audit.signals import stoi_and_snr
from voxveil.audit.transcripts import word_errors
from voxveil.methods.mcadams.poles import move_poles
from voxveil.models.model import resident
from voxveil.models.selection import select_models
from voxveil.pipelines.audit_steps import VERIFIED_SECONDS

TRANSCRIBED = 2  # clips of each speaker, clean and treated, for the word errors


def stock_whisper(weights):
    model = weights.load().whisper
    ours, sizes = model.decoder, model.dims
    stock = TextDecoder(sizes.n_vocab, sizes.n_text_ctx, sizes.n_text_state, sizes.n_text_head, 0)
    stock.token_embedding, stock.positional_embedding = ours.words, ours.places
    stock.blocks, stock.ln, model.decoder = ours.blocks, ours.norm, stock
    settings = {
        "language": "en",
        "fp16": False,
        "temperature": (0, 0.4),
    }
    return lambda clip: whisper.transcribe(model, clip, **settings)["text"]


def recognise(listed, recognisers):
    """For each recogniser: the seconds that a clip takes, and the share of word errors."""
    spent, errors = np.zeros(len(recognisers)), np.zeros((len(recognisers), 2))
    for clip, samples in zip(listed, speech.decoded(listed), strict=True):
        for version in (samples, move_poles(samples, 0.8)):
            for number, recogniser in enumerate(recognisers):
                heard = []
                spent[number] += cpu_seconds(partial(_into, heard, recogniser, version))
                errors[number] += word_errors(clip.text, heard[0], "en")
    return spent / (2 * len(listed)), errors[:, 0] / errors[:, 1]


def _into(results, function, *arguments):
    results.append(function(*arguments))


def run(options):
    chosen, readers = select_models(options.models), speech.readers(options.corpora)
    verifiers = [resident(model.fetch()) for model in chosen["surrogates"] + chosen["judges"]]
    clean = speech.decoded(readers[-1][:12])
    released, shared, audio = [move_poles(clip, 0.8) for clip in clean], Counter(), []

    def embed(clip, verifier=verifiers[0]):
        return verifier.embed(middle(clip, VERIFIED_SECONDS)).numpy()

    case = Case(released[:3], released[3:], clean[:3], embed, [Purifier().restore] * 3)
    for name in (NOISE, MATCHED_NOISE, *ATTACKS):
        shared["Attacks"] += cpu_seconds(partial(_into, audio, run_attack, name, case))
    tried = [clip for clips in (*audio, clean[:3], released[:3]) for clip in clips]
    for verifier in verifiers:  # each tried clip has a clone, which costs as much to embed
        clips = 2 * tried + released[3:]
        shared["Embedding"] += cpu_seconds(lambda v=verifier, c=clips: [embed(x, v) for x in c])
    pairs = 3 * list(zip(clean[:3], released[:3], strict=True))
    weights = chosen["recogniser"][0].fetch()
    recognisers = partial(resident(weights).transcribe, language="en"), stock_whisper(weights)
    seconds, errors = recognise([c for own in readers for c in own[-TRANSCRIBED:]], recognisers)
    parts = {name: (own, own) for name, own in shared.items()} | {
        "Recognition": 6 * seconds,
        "STOI": (
            cpu_seconds(lambda: [stoi_and_snr(*pair) for pair in pairs], 2),
            cpu_seconds(lambda: [stoi(*pair, SAMPLE_RATE) for pair in pairs], 2),
        ),
    }
    yield from (faster(f"  {name}", *own) for name, own in parts.items())
    yield "  Word errors: {:.1%} against {:.1%}".format(*errors)
    yield faster("These four, for each speaker", *np.sum(list(parts.values()), axis=0), 2)
