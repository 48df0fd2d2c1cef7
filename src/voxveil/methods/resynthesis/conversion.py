"""A clip through the converter and the public voice's decoder."""

import numpy as np
import torch
from safetensors.torch import load_file

from voxveil.annotations import strip_annotation_tags
from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import at_usual_level
from voxveil.audio.pauses import cut_at_pauses
from voxveil.errors import ClipError
from voxveil.methods.base import Disguise, Equipment, Utterance
from voxveil.methods.resynthesis import ResynthesisSettings
from voxveil.methods.resynthesis.converter import Converter
from voxveil.methods.resynthesis.guidance import follow_transcript
from voxveil.methods.resynthesis.hearing import Listener, tune
from voxveil.methods.synthesis.coverage import NO_SPEECH, check_not_silenced
from voxveil.models.model import resident
from voxveil.models.split_voice import SplitVoice
from voxveil.models.vad import SpeechActivity, detect_speech

MOST_GUIDED_SECONDS = 60  # aligning costs the square of the length
_MIN_MUTED_PAUSE_S = 1.0
_PAUSE_MARGIN_S = 0.15  # kept at each end of such a pause, and then faded out over as long
_SHARPENING = 1.2  # a network that is fitted by squared error answers too near the mean
_GUIDANCE = 0.9
_TUNE = 1.2  # the speaker's intonation, laid over the one that the voice would give the text
_NOISE = 0.3


def load(settings: ResynthesisSettings, equipment: Equipment) -> Disguise:
    assert equipment.encoder
    assert equipment.converter
    voice, listener = SplitVoice(equipment.voices[0].path), Listener(equipment.encoder.path)
    converter = Converter.from_tensors(load_file(equipment.converter))

    def convert(samples: Waveform, text: str | None, generator: np.random.Generator) -> Waveform:
        frames = int(np.ceil(len(samples) / SAMPLE_RATE * voice.frame_rate)) + 1
        features, melody = listener.features(samples)[None], tune(samples, frames)[None]
        both = converter(features, torch.cat([melody, melody * melody.new([[0], [1]])]))
        sung, flat = both.means.numpy()
        means = _SHARPENING * sung
        if text:
            log_odds = both.sounds[0].log_softmax(dim=0).numpy()
            read, fits = follow_transcript(text, voice, converter, means, log_odds)
            means = means + fits * (_GUIDANCE * (read - means) + _TUNE * (sung - flat))
        noise = both.log_deviations[0].exp().numpy() * generator.standard_normal(
            means.shape, np.float32
        )
        latents = (
            means * float(converter.latent_scale) + converter.latent_mean.numpy() + _NOISE * noise
        )
        return voice.decode(latents)[: len(samples)]

    def words(piece: Waveform, whole: Utterance) -> str | None:
        """By the sound alone, noisy or accented speech comes out slurred."""
        if not settings.use_transcripts:
            return None
        if whole.text and len(piece) == len(whole.samples):
            return strip_annotation_tags(whole.text)
        recogniser = resident(equipment.encoder)
        knows = recogniser.knows(whole.language)
        return recogniser.transcribe(piece, whole.language) if knows else None

    def disguise(utterance: Utterance, generator: np.random.Generator) -> Waveform:
        activity = detect_speech(utterance.samples)
        pieces = cut_at_pauses(utterance.samples, MOST_GUIDED_SECONDS)
        edges_s = np.cumsum([0, *map(len, pieces)]) / SAMPLE_RATE
        has_speech = np.diff(activity.count_speech_seconds(edges_s)) > 0
        if not has_speech.any() and utterance.level is None:
            raise ClipError(NO_SPEECH)
        output = np.concatenate(
            [
                convert(piece, words(piece, utterance), generator)
                if is_spoken
                else np.zeros_like(piece)
                for piece, is_spoken in zip(pieces, has_speech, strict=True)
            ]
        )
        _mute_long_pauses(output, activity)
        check_not_silenced(activity, output)
        return at_usual_level(output)

    return disguise


def _mute_long_pauses(output: Waveform, activity: SpeechActivity) -> None:
    """Silence them in place: the converter would turn their noise into hiss or babble."""
    for start_s, end_s in activity.list_pauses(_MIN_MUTED_PAUSE_S):
        if end_s - start_s >= _MIN_MUTED_PAUSE_S:
            pause = output[int(start_s * SAMPLE_RATE) : int(end_s * SAMPLE_RATE)]
            indices = np.arange(len(pause), dtype=np.float32)
            distances_s = np.minimum(indices, indices[::-1]) / SAMPLE_RATE
            pause *= (2 - distances_s / _PAUSE_MARGIN_S).clip(0, 1)
