"""A Piper voice cut in two: from phonemes to latent frames, and from latent frames to sound."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import soxr
from numpy.typing import NDArray
from piper import PiperConfig, PiperVoice

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.errors import ModelError
from voxveil.models.onnx_sessions import open_session
from voxveil.models.voices import language_of, read_config

_SAMPLES_PER_FRAME = 256
_MEAN, _LOG_DEVIATION = "/enc_p/Split_output_0", "/enc_p/Split_output_1"
_DURATIONS, _LATENTS, _MASK = "/Mul_1_output_0", "/Add_output_0", "/Cast_2_output_0"


class Plan(NamedTuple):
    """How a voice would say some phonemes. Piper puts a gap token after each."""

    tokens: NDArray[np.int64]
    means: Waveform  # (channels, tokens)
    deviations: Waveform
    frames: Waveform  # for each token, before rounding up

    @staticmethod
    def order(frames: NDArray[np.floating]) -> NDArray[np.intp]:
        """The token of each frame."""
        return np.repeat(np.arange(len(frames)), np.ceil(frames).astype(int))


class SplitVoice:
    def __init__(self, path: Path) -> None:
        config, self.language = read_config(path), language_of(path)
        self.token_of = {name: ids[0] for name, ids in config["phoneme_id_map"].items()}
        self._rate = config["audio"]["sample_rate"]
        self.frame_rate = self._rate / _SAMPLES_PER_FRAME
        model = onnx.load(path)
        cuts = {_MEAN, _LOG_DEVIATION, _DURATIONS, _LATENTS, _MASK}
        names = {name for node in model.graph.node for name in node.output}
        if config["num_speakers"] > 1 or not cuts <= names:
            raise ModelError(
                f"The voice {path} cannot be cut in two. Name a Piper voice with one speaker."
            )
        for name in cuts:
            model.graph.value_info.append(
                onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3)
            )
        parts = onnx.utils.Extractor(model)
        inputs = [given.name for given in model.graph.input]
        self._front = open_session(parts.extract_model(inputs, [_MEAN, _LOG_DEVIATION, _DURATIONS]))
        back = parts.extract_model([_LATENTS, _MASK], ["output"])
        _make_planar(back.graph)
        self._back = open_session(back)
        self._piper = PiperVoice(session=self._front, config=PiperConfig.from_dict(config))

    def phonemes(self, text: str) -> list[list[str]]:
        """Sentence by sentence."""
        # Piper takes [[this]] for phonemes, and spells out some words that are all capitals.
        plain = re.sub(r"[\[\]\x00-\x1f]", " ", text.lower() if text.isupper() else text)
        sentences = self._piper.phonemize(plain)
        return [[sound for sound in sounds if sound in self.token_of] for sounds in sentences]

    def plan(self, phonemes: Sequence[str]) -> Plan:
        tokens = np.array(self._piper.phonemes_to_ids(list(phonemes)))
        inputs = {
            "input": tokens[None],
            "input_lengths": np.array([len(tokens)]),
            "scales": np.array([0, 1, 0], np.float32),  # no noise, since ONNX's has no seed
        }
        means, log_deviations, frames = self._front.run(None, inputs)
        return Plan(tokens, means[0], np.exp(log_deviations[0]), frames[0, 0])

    def say(
        self, plan: Plan, order: NDArray[np.intp], noise: float, generator: np.random.Generator
    ) -> Waveform:
        draws = generator.standard_normal((len(plan.means), len(order)), np.float32)
        return self.decode(plan.means[:, order] + noise * plan.deviations[:, order] * draws)

    def decode(self, latents: Waveform) -> Waveform:
        """From frames shaped (channels, frames)."""
        mask = np.ones((1, 1, 1, latents.shape[1]), np.float32)
        (sound,) = self._back.run(None, {_LATENTS: latents[None, :, None], _MASK: mask})
        return soxr.resample(sound.ravel(), self._rate, SAMPLE_RATE)


def _make_planar(graph: onnx.GraphProto) -> None:
    """Gives every tensor a height of one, since the runtime's fast convolutions are 2-D."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in (node for node in graph.node if node.op_type in ("Conv", "ConvTranspose")):
        weights[node.input[1]].dims.insert(2, 1)
        for option in (option for option in node.attribute if option.ints):
            old = list(option.ints)
            option.ints[:] = [0, old[0], 0, old[1]] if option.name == "pads" else [1, *old]
    del graph.value_info[:]
    for given in graph.input:
        given.type.tensor_type.shape.dim.add()
    graph.output[0].type.tensor_type.ClearField("shape")
