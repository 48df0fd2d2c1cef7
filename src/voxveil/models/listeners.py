"""Models that say how useful speech is: what it says, and how it sounds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from distillmos import ConvTransformerSQAModel
from whisper import transcribe
from whisper.audio import HOP_LENGTH, log_mel_spectrogram, pad_or_trim
from whisper.timing import find_alignment
from whisper.tokenizer import LANGUAGES, get_tokenizer

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.files import SILENT_LEVEL
from voxveil.audio.levels import frame_powers, middle, speech_level, spoken_frames
from voxveil.audio.pauses import cut_at_pauses
from voxveil.models.aligners import Times, untimed
from voxveil.models.verifiers.base import read_weights
from voxveil.models.whisper_weights import load_whisper

_TOKENS_PER_SECOND = 12  # well above any real speech; it cuts short a decoder that loops
_FEWEST_TOKENS_PER_SECOND, _LEAST_HALVED_SECONDS = 2.5, 3  # of speech, without its pauses
_LOOPING = 2.4  # Whisper's own mark: its text compresses by more than this
_MOS_SECONDS = 7.68  # the predictor's own window


class Recogniser(torch.nn.Module):
    def load_weights(self, path: Path) -> None:
        self.whisper = load_whisper(path)

    def knows(self, language: str) -> bool:
        return language.partition("-")[0] in list(LANGUAGES)[: self.whisper.num_languages]

    def transcribe(self, clip: Waveform, language: str) -> str:
        """The language is set, never guessed, and silence gives no words."""
        if speech_level(clip) < SILENT_LEVEL:
            return ""
        torch.manual_seed(0)  # Whisper samples when its first try repeats itself
        result = transcribe(
            self.whisper,
            clip,
            language=language.partition("-")[0],
            temperature=(0, 0.4),
            without_timestamps=False,  # or it would often stop at the first long pause
            condition_on_previous_text=False,
            sample_len=min(224, 20 + int(_TOKENS_PER_SECOND * len(clip) / SAMPLE_RATE)),
            fp16=False,
        )
        seconds = len(clip) / SAMPLE_RATE
        spoken = seconds * spoken_frames(frame_powers(clip)).mean()
        tokens = sum(len(segment["tokens"]) for segment in result["segments"])
        stopped_at_a_pause = 0 < tokens < _FEWEST_TOKENS_PER_SECOND * spoken
        looped = any(segment["compression_ratio"] > _LOOPING for segment in result["segments"])
        if spoken > _LEAST_HALVED_SECONDS and (stopped_at_a_pause or looped):
            halves = cut_at_pauses(clip, int(0.7 * seconds))
            return " ".join(self.transcribe(half, language) for half in halves).strip()
        return result["text"].strip()

    def time_words(self, clip: Waveform, words: Sequence[str], language: str) -> Times:
        """By its attention: in any language that it knows, but less exactly than an aligner."""
        network, base = self.whisper, language.partition("-")[0]
        tokenizer = get_tokenizer(True, num_languages=network.num_languages, language=base)
        spelled = [tokenizer.encode(word, disallowed_special=()) for word in words]
        tokens = [token for word in spelled for token in word]
        if not 0 < len(tokens) < network.dims.n_text_ctx - 8:
            return untimed(len(words), len(clip) / SAMPLE_RATE)
        mel = log_mel_spectrogram(pad_or_trim(clip), network.dims.n_mels).to(network.device)
        found = find_alignment(network, tokenizer, tokens, mel, len(clip) // HOP_LENGTH)
        each = np.array([(w.start, w.end, w.probability) for w in found for _ in w.tokens])
        own = np.split(each, np.cumsum(list(map(len, spelled)))[:-1])
        return np.array([(part[0, 0], part[-1, 1], part[:, 2].mean()) for part in own])


class MosPredictor(torch.nn.Module):
    def load_weights(self, path: Path) -> None:
        self.network = ConvTransformerSQAModel(load_weights=False)
        self.network.load_state_dict(read_weights(path)["model"])

    @torch.no_grad()
    def predict(self, clip: Waveform) -> float:
        """A mean opinion score from 1 to 5, of the middle of the clip."""
        window = torch.from_numpy(middle(clip, _MOS_SECONDS)[: int(_MOS_SECONDS * SAMPLE_RATE)])
        return float(self.network(window[None].to(next(self.parameters()).device)))
