"""Real cloners behind the protocol: `python adapters.py fetch|serve LIBRARY MODEL FOLDER`.

A cloner's own Python runs this file by its path, and voxveil is not installed there. `fetch`
downloads the weights into FOLDER and loads them once. `serve` answers requests, offline.
"""

import os
import random
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

Request = dict[str, str]
Speak = Callable[[Request], tuple[Any, int]]  # gives samples and their rate

SEED = 0
FREEVC = "voice_conversion_models/multilingual/vctk/freevc24"
CHATTERBOX_FILES = ["ve.safetensors", "t3_cfg.safetensors", "s3gen.safetensors", "tokenizer.json"]

# From a language tag's first part to the model's own name for the language.
ENGLISH = {"en": "en"}
YOUR_TTS_LANGUAGES = {"en": "en", "fr": "fr-fr", "pt": "pt-br"}
QWEN_LANGUAGES = {
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "pt": "Portuguese",
    "ru": "Russian",
    "zh": "Chinese",
}


def load_qwen(model: str, folder: Path, fetch: bool) -> Speak:
    # Given a name in place of a folder, its loader asks the hub even when the files are cached.
    snapshot = _snapshot(model, folder, fetch)

    import torch
    from qwen_tts import Qwen3TTSModel

    device = _device()
    halved = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    dtype = torch.bfloat16 if halved else torch.float32
    tts = Qwen3TTSModel.from_pretrained(str(snapshot), device_map=device, dtype=dtype)

    def speak(request: Request) -> tuple[Any, int]:
        transcript = request["reference_text"].strip()
        clips, rate = tts.generate_voice_clone(
            text=request["text"],
            language=spoken(request["language"], QWEN_LANGUAGES),
            ref_audio=request["reference"],
            ref_text=transcript,
            x_vector_only_mode=not transcript,
            # A clone that never stops would run for minutes. At 12.5 frames a second, this
            # allows 10 s and a third of a second for each character.
            max_new_tokens=125 + 4 * len(request["text"]),
        )
        return clips[0], rate

    return speak


def load_chatterbox(model: str, folder: Path, fetch: bool) -> Speak:
    snapshot = _snapshot(model, folder, fetch, CHATTERBOX_FILES)

    from chatterbox.tts import ChatterboxTTS

    tts = ChatterboxTTS.from_local(snapshot, _device())

    def speak(request: Request) -> tuple[Any, int]:
        spoken(request["language"], ENGLISH)
        clips = tts.generate(request["text"], audio_prompt_path=request["reference"])
        return clips[0].numpy(), tts.sr

    return speak


def load_your_tts(model: str, folder: Path, fetch: bool) -> Speak:
    from TTS.api import TTS

    tts = TTS(model, progress_bar=False).to(_device())

    def speak(request: Request) -> tuple[Any, int]:
        language = spoken(request["language"], YOUR_TTS_LANGUAGES)
        samples = tts.tts(request["text"], language=language, speaker_wav=request["reference"])
        return samples, tts.synthesizer.output_sample_rate

    return speak


def load_coqui_with_freevc(model: str, folder: Path, fetch: bool) -> Speak:
    """A model with one voice, which ignores any reference. FreeVC converts what it says."""
    from TTS.api import TTS
    from TTS.vc.models import freevc

    # FreeVC reads its speaker encoder from an address, through a cache that expires in a week.
    encoder = freevc.SpeakerEncoderEx
    freevc.SpeakerEncoderEx = lambda address: encoder(_local_copy(address, folder, fetch))
    tts = TTS(model, progress_bar=False)
    tts.load_vc_model_by_name(FREEVC)
    tts.to(_device())

    def speak(request: Request) -> tuple[Any, int]:
        spoken(request["language"], ENGLISH)
        # The two steps of `tts_with_vc`, which itself leaves a file behind on every call.
        with tempfile.NamedTemporaryFile(suffix=".wav") as source:
            tts.tts_to_file(request["text"], file_path=source.name)
            samples = tts.voice_conversion(source.name, request["reference"])
        return samples, tts.voice_converter.output_sample_rate

    return speak


LOADERS = {
    "qwen": load_qwen,
    "chatterbox": load_chatterbox,
    "your-tts": load_your_tts,
    "coqui-with-freevc": load_coqui_with_freevc,
}


def spoken(tag: str, languages: Mapping[str, str]) -> str:
    """The model's name for a language. It would read any other with the wrong sounds."""
    if name := languages.get(tag.partition("-")[0].lower()):
        return name
    raise ValueError(f"this cloner does not speak {tag!r}, only {', '.join(languages)}")


def _device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _snapshot(model: str, folder: Path, fetch: bool, files: list[str] | None = None) -> Path:
    """The folder of `repository@commit` from Hugging Face."""
    repository, commit = model.split("@")
    snapshot = folder / commit
    if fetch:
        from huggingface_hub import snapshot_download

        snapshot_download(repository, revision=commit, local_dir=snapshot, allow_patterns=files)
    if not snapshot.is_dir():
        raise FileNotFoundError(f"the weights are not in {snapshot}")
    return snapshot


def _local_copy(address: str, folder: Path, fetch: bool) -> Path:
    path = folder / address.rpartition("/")[2]
    if not path.exists():
        if not fetch:
            raise FileNotFoundError(f"{path} is missing")
        urllib.request.urlretrieve(address, path)
    return path


def refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook. Coqui has no offline switch, and downloads any file that it misses."""
    connects = event == "socket.connect" and isinstance(arguments[1], tuple)
    if connects or event == "socket.getaddrinfo":
        raise OSError("a cloner stays offline, and this one tried to fetch something")


def _cloner(speak: Speak) -> Callable[[Request], None]:
    import numpy as np
    import soundfile
    import torch

    def clone(request: Request) -> None:
        # A clone then depends on its request alone, not on those before it.
        random.seed(SEED)
        np.random.seed(SEED)
        torch.manual_seed(SEED)
        samples, rate = speak(request)
        soundfile.write(request["output"], np.asarray(samples, np.float32), rate, subtype="FLOAT")

    return clone


def main(action: str, library: str, model: str, weights: str) -> None:
    from serving import serve  # type: ignore[import-not-found]

    # Otherwise this file's siblings would hide any package of the same name from the libraries.
    sys.path.remove(str(Path(__file__).resolve().parent))
    fetch = {"fetch": True, "serve": False}[action]
    folder = Path(weights)
    # The libraries read these as they are imported.
    os.environ.update(
        DO_NOT_TRACK="1",
        GRADIO_ANALYTICS_ENABLED="False",
        HF_HUB_DISABLE_TELEMETRY="1",
        ORT_DISABLE_TELEMETRY="1",
        TRAINER_TELEMETRY="0",
        HF_HUB_CACHE=str(folder / "hub"),
        TTS_HOME=str(folder),
    )
    if fetch:
        LOADERS[library](model, folder, True)
    else:
        os.environ["HF_HUB_OFFLINE"] = "1"
        sys.addaudithook(refuse_network)
        serve(lambda: _cloner(LOADERS[library](model, folder, False)))


if __name__ == "__main__":
    main(*sys.argv[1:])
