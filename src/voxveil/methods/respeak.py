"""Respeak: a public voice reads the words. Nothing else of the recording is kept."""

import numpy as np

from voxveil.annotations import strip_annotation_tags
from voxveil.audio import MAX_SECONDS, MIN_SECONDS, SAMPLE_RATE, Waveform
from voxveil.audio.levels import at_usual_level
from voxveil.errors import ClipError
from voxveil.methods.base import Disguise, Equipment, Sanitizer, Utterance
from voxveil.models.model import resident
from voxveil.models.tts import load_tts_model
from voxveil.models.tts.base import TtsModel
from voxveil.validation import Validated

_NOISE = 0.5


class RespeakSettings(Validated):
    use_transcripts: bool = True


METHOD = Sanitizer(
    version=1,
    settings=RespeakSettings,
    load="voxveil.methods.respeak:load",
    cost=0.15,
    speaks=True,
    keeps_time=False,
    needs_whole_clip=True,
    heeds=lambda clip, settings: settings.use_transcripts and clip.text,
    limits=(
        "A public synthetic voice reads each clip's words. Lengths, word times and intonation are "
        "the voice's own, so this is no sample of how people speak."
    ),
)


def load(settings: RespeakSettings, equipment: Equipment) -> Disguise:
    def disguise(utterance: Utterance, generator: np.random.Generator) -> Waveform:
        tts = load_tts_model(equipment.voices, utterance.language)
        text = strip_annotation_tags((settings.use_transcripts and utterance.text) or "")
        if not any(map(str.isalnum, text)):
            text = strip_annotation_tags(_recognize_words(utterance, equipment))
        pieces, length = [], 0
        for phrase in (p for sentence in tts.phonemize_text(text) for p in _phrases(sentence, tts)):
            prior = tts.encode_phonemes(phrase, tts.stock_voices[0])
            pieces.append(tts.synthesize_speech(prior, prior.frames, generator, noise_scale=_NOISE))
            if (length := length + len(pieces[-1])) > MAX_SECONDS * SAMPLE_RATE:
                raise ClipError(f"its words take over {MAX_SECONDS // 3600} hours to read out")
        if not pieces or not any(map(str.isalnum, text)):
            raise ClipError("it has no words to read out")
        missing = max(0, int(MIN_SECONDS * SAMPLE_RATE) - length)
        return at_usual_level(np.pad(np.concatenate(pieces), (0, missing)))

    return disguise


def _recognize_words(utterance: Utterance, equipment: Equipment) -> str:
    """Transcribe the clip, unless it holds no speech, in which Whisper would invent some."""
    from voxveil.models.vad import detect_speech

    if not (activity := detect_speech(utterance.samples)).speech_rms:
        return ""
    samples = activity.normalize_speech(utterance.samples)
    return resident(equipment.encoder).transcribe(samples, utterance.language)


def _phrases(sounds: list[str], tts: TtsModel) -> list[list[str]]:
    phrases: list[list[str]] = [[]]
    for sound in sounds:
        if len(phrases[-1]) > tts.max_phoneme_count * (1 if sound == " " else 2):
            phrases.append([])
        phrases[-1].append(sound)
    return [phrase for phrase in phrases if phrase]
