"""The Kokoro back end. Its ONNX graph is cut in three, so that durations and F0 can be set."""

import json
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
import soxr
from numpy.typing import NDArray

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.pitch import HIGH_VOICE
from voxveil.errors import ModelError
from voxveil.models.onnx_sessions import open_session
from voxveil.models.tts.base import (
    MIN_PITCH_DISTANCE_SEMITONES,
    Intonation,
    PhonemePrior,
    TtsVoice,
    VoiceDraw,
    round_cumulatively,
)
from voxveil.models.tts.kokoro_files import LANGUAGES, VOICE_FILES, read_voice_file
from voxveil.models.tts.kokoro_phonemes import phonemize_sentences

_OUTPUT_RATE, _FRAME_RATE, _F0_RATE = 24_000, 40, 80
_STYLE_SHAPE = (510, 256)  # a row for each phoneme count
_TIMBRE_SIZE = 128  # the decoder reads this half of a style, and the prosody predictors the other
_NATIVE_WEIGHT = 0.45  # of the timbre; without it, a pseudo-voice has a foreign accent
_MAX_SCALE_SEMITONES = 1.5
_MIN_VOICED_HZ = 60

_DURATIONS = "/encoder/Gather_output_0"
_TEXT_STATES = "/encoder/predictor/text_encoder/Concat_4_output_0"
_ALIGNED_FEATURES = "/encoder/MatMul_1_output_0"
_F0, _ENERGY = "/encoder/Reshape_output_0", "/encoder/Reshape_1_output_0"


class _VoiceParameters(NamedTuple):
    style: NDArray[np.float32]
    frequency_scale: float  # the output is resampled, which moves the formants by this factor


@dataclass(frozen=True)
class _Graph:
    duration_predictor: onnxruntime.InferenceSession
    prosody_predictor: onnxruntime.InferenceSession
    decoder: onnxruntime.InferenceSession


# The languages of a job share one graph, for as long as any of them is loaded.
_GRAPHS: weakref.WeakValueDictionary[Path, _Graph] = weakref.WeakValueDictionary()


class KokoroModel:
    onset_lead_s = 0.06
    max_phoneme_count = 250

    def __init__(self, paths: Sequence[Path], language: str) -> None:
        path, self._language = paths[0], language.partition("-")[0]
        self._graph = _GRAPHS[path] = _GRAPHS.get(path) or _load_graph(path)
        tokenizer = json.loads((path.parent.parent / "tokenizer.json").read_bytes())
        self._token_ids: dict[str, int] = tokenizer["model"]["vocab"]
        del self._token_ids["$"]  # it marks the ends of a sequence
        self._styles = {
            name: np.frombuffer(read_voice_file(path, name), np.float32).reshape(_STYLE_SHAPE)
            for name in VOICE_FILES
        }
        default = LANGUAGES[self._language].default_voice
        self._native_voices = [name for name in VOICE_FILES if name[0] == default[0]]
        low_voice = next(
            name for name in [*self._native_voices, *VOICE_FILES] if not _is_high(name)
        )
        self.stock_voices = [
            self._mix_voices(default, {default: 1}),
            self._mix_voices(self._list_native_voices(is_high=False)[0], {low_voice: 1}),
        ]
        self.phonemize_text("1")  # a phonemizer that cannot start must fail before any work

    def build_voice(self, draw: VoiceDraw) -> TtsVoice:
        """Blend a native voice with two voices of one register, and scale the formants."""
        register, native_choice, balance, shift, *values = draw.values
        is_high = draw.avoided_pitch_hz < HIGH_VOICE if draw.avoided_pitch_hz else register < 0.5
        priorities = dict(zip(VOICE_FILES, values, strict=False))
        *_, first, second = sorted(
            (name for name in VOICE_FILES if _is_high(name) == is_high),
            key=lambda name: (
                min(
                    draw.compute_pitch_distance(VOICE_FILES[name].pitch_hz),
                    MIN_PITCH_DISTANCE_SEMITONES,
                ),
                priorities[name],
            ),
        )
        natives = self._list_native_voices(is_high)
        return self._mix_voices(
            natives[int(native_choice * len(natives))],
            {first: balance, second: 1 - balance},
            2 ** ((2 * shift - 1) * _MAX_SCALE_SEMITONES / 12),
        )

    def _list_native_voices(self, is_high: bool) -> list[str]:
        """Return the native voices of that register, or all native voices if it has none."""
        return [n for n in self._native_voices if _is_high(n) == is_high] or self._native_voices

    def _mix_voices(
        self, native_voice: str, weights: dict[str, float], frequency_scale: float = 1
    ) -> TtsVoice:
        """Return `native_voice` with its timbre moved towards the voices in `weights`.

        Its prosody is kept, and its F0 becomes theirs.
        """
        style = self._styles[native_voice].copy()
        timbre = style[:, :_TIMBRE_SIZE]
        timbre *= _NATIVE_WEIGHT
        for name, weight in weights.items():
            timbre += (1 - _NATIVE_WEIGHT) * weight * self._styles[name][:, :_TIMBRE_SIZE]
        log_pitch = sum(w * np.log(VOICE_FILES[name].pitch_hz) for name, w in weights.items())
        return TtsVoice(float(np.exp(log_pitch)), _VoiceParameters(style, frequency_scale))

    def phonemize_text(self, text: str) -> list[list[str]]:
        sentences = (
            " ".join("".join(filter(self._token_ids.__contains__, sentence)).split())
            for sentence in phonemize_sentences(text, self._language)
        )
        return [list(sentence) for sentence in sentences if sentence]

    def encode_phonemes(self, phonemes: Sequence[str], voice: TtsVoice) -> PhonemePrior:
        inputs = {
            "input_ids": np.array([[0, *map(self._token_ids.__getitem__, phonemes), 0]]),
            "style": voice.parameters.style[[len(phonemes) - 1]],
        }
        frames, states = self._graph.duration_predictor.run(
            None, inputs | {"speed": np.ones(1, np.float32)}
        )
        tokens = 1 + np.arange(len(phonemes))
        encoding = inputs | {_TEXT_STATES: states}
        scale = voice.parameters.frequency_scale
        return PhonemePrior(voice, frames * float(scale), _FRAME_RATE * scale, tokens, encoding)

    def round_frames(self, frames: NDArray[np.floating]) -> NDArray[np.int64]:
        return round_cumulatively(frames)

    def synthesize_speech(
        self,
        prior: PhonemePrior,
        frames: NDArray[np.floating],
        generator: np.random.Generator,
        *,
        noise_scale: float,
        intonation: Intonation | None = None,
    ) -> Waveform:
        features, f0, energy = self._graph.prosody_predictor.run(
            None, prior.encoding | {_DURATIONS: self.round_frames(frames)}
        )
        scale = prior.voice.parameters.frequency_scale
        contour = np.where(f0[0] > _MIN_VOICED_HZ, f0[0], 0)
        if contour.any():
            median = np.median(contour[contour > 0])
            contour[contour < 0.6 * median] = 0  # the predictor glides to 0 at unvoiced sounds
            f0 = f0 * prior.voice.pitch_hz / (median * scale)
            if intonation:
                f0 = f0 * intonation(contour, np.arange(len(contour)) / (_F0_RATE * scale))
        (speech,) = self._graph.decoder.run(
            None,
            {
                _ALIGNED_FEATURES: features,
                _F0: f0.astype(np.float32),
                _ENERGY: energy,
                "style": prior.encoding["style"],
            },
        )
        return soxr.resample(speech.ravel(), _OUTPUT_RATE * scale, SAMPLE_RATE)


def _is_high(name: str) -> bool:
    return VOICE_FILES[name].pitch_hz >= HIGH_VOICE


def _load_graph(path: Path) -> _Graph:
    model = onnx.load(path)
    ranks = {_DURATIONS: 1, _TEXT_STATES: 3, _ALIGNED_FEATURES: 3, _F0: 2, _ENERGY: 2}
    if not ranks.keys() <= {name for node in model.graph.node for name in node.output}:
        raise ModelError(f"{path} is not onnx/model.onnx of Kokoro-82M-v1.0-ONNX.")
    for name, rank in ranks.items():
        element_type = onnx.TensorProto.INT64 if name == _DURATIONS else onnx.TensorProto.FLOAT
        model.graph.value_info.append(
            onnx.helper.make_tensor_value_info(name, element_type, [None] * rank)
        )
    extractor, prosody = onnx.utils.Extractor(model), [_ALIGNED_FEATURES, _F0, _ENERGY]
    parts = (
        (["input_ids", "style", "speed"], [_DURATIONS, _TEXT_STATES]),
        (["input_ids", "style", _DURATIONS, _TEXT_STATES], prosody),
        ([*prosody, "style"], ["waveform"]),
    )
    return _Graph(*(open_session(extractor.extract_model(*part)) for part in parts))
