"""The published models, and the presets that choose among them."""

from dataclasses import replace

from voxveil.models.cloners.commands import StandIn
from voxveil.models.cloners.environment import CLONERS
from voxveil.models.model import Calibration, Model
from voxveil.models.sources import HubFiles, InstalledFile, ModelScopeFile, WheelMember
from voxveil.models.tts.kokoro_files import KokoroFiles


def _speechbrain(name: str, revision: str) -> HubFiles:
    return HubFiles(f"speechbrain/spkrec-{name}-voxceleb", revision, ("embedding_model.ckpt",))


def _3d_speaker(name: str, file: str) -> ModelScopeFile:
    return ModelScopeFile(f"iic/speech_{name}_sv_en_voxceleb_16k", "v1.0.2", file)


def _safetensors(repository: str, revision: str) -> HubFiles:
    return HubFiles(repository, revision, ("model.safetensors",))


def _piper(speaker: str) -> HubFiles:
    stem = f"en/en_US/{speaker}/medium/en_US-{speaker}-medium.onnx"
    revision = "787e2bde51f316fdd6727dbe37b765f37c766413"
    return HubFiles("rhasspy/piper-voices", revision, (stem, f"{stem}.json"))


def _from_the_paper(threshold: float) -> Calibration:
    """Its EER is about 1% for these, so the one threshold serves as both."""
    return Calibration(eer=threshold, strict=threshold, origin="the Enkidu paper's Table 3")


def _measured(eer: float, strict: float) -> Calibration:
    return Calibration(eer=eer, strict=strict, origin="16 LibriSpeech speakers")


_ECAPA = _speechbrain("ecapa", "0f99f2d0ebe89ac095bcc5903c4dd8f72b367286")
_XVECTOR = _speechbrain("xvect", "56895a2df401be4150a159f3a1c653f00051d477")
_RESNET = _speechbrain("resnet", "main")
_CAMPPLUS = _3d_speaker("campplus", "campplus_voxceleb.bin")
_ERES2NET = _3d_speaker("eres2net", "pretrained_eres2net.ckpt")
_GE2E = WheelMember(
    "Resemblyzer==0.1.4",
    "resemblyzer/pretrained.pt",
    "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e",
)
_TINY = _safetensors("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af")
_BASE = _safetensors("openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb")
_SMALL = _safetensors("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d")
_WAV2VEC2 = _safetensors("facebook/wav2vec2-base-960h", "22aad52d435eb6dbaf354bdad9b0da84ce7d6156")
_LETTERS = replace(_WAV2VEC2, files=(*_WAV2VEC2.files, "config.json", "vocab.json"))
_NER = HubFiles(
    "dslim/bert-base-NER",
    "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc",
    ("model.safetensors", "config.json", "vocab.txt", "tokenizer_config.json"),
)
_MOS = InstalledFile("distillmos", "distillmos/weights/distill_mos_v7.pt")
_LJSPEECH, _JOHN = _piper("ljspeech"), _piper("john")

_APACHE = "Apache-2.0"

PUBLISHED = {
    model.name: model
    for model in (
        Model("ecapa", "ecapa", _ECAPA, _APACHE, _from_the_paper(0.2922)),
        Model("xvector", "xvector", _XVECTOR, _APACHE),
        Model("resnet", "resnet", _RESNET, _APACHE),
        Model("campplus", "campplus", _CAMPPLUS, _APACHE, _from_the_paper(0.377)),
        Model("eres2net", "eres2net", _ERES2NET, _APACHE, _from_the_paper(0.395)),
        Model("ge2e", "ge2e", _GE2E, _APACHE, _measured(0.8146, 0.7844)),
        Model("whisper-stats", "whisper-stats", _BASE, _APACHE, _measured(0.996, 0.9973)),
        Model("wav2vec2-stats", "wav2vec2-stats", _WAV2VEC2, _APACHE, _measured(0.9796, 0.9846)),
        Model("whisper-tiny", "whisper", _TINY, _APACHE),
        Model("whisper-base", "whisper", _BASE, _APACHE),
        Model("whisper-small", "whisper", _SMALL, _APACHE),
        Model("wav2vec2-letters", "ctc", _LETTERS, _APACHE, language="en"),
        Model("bert-ner", "ner", _NER, "MIT", language="en"),
        Model("distill-mos", "distill-mos", _MOS, "MIT"),
        Model("piper-ljspeech", "piper", _LJSPEECH, "MIT", language="en"),
        Model("piper-john", "piper", _JOHN, "MIT", language="en"),
        Model("kokoro", "kokoro", KokoroFiles(), _APACHE),
        Model("stand-in", "cloner", StandIn((_TINY, _LJSPEECH, _JOHN)), "Apache-2.0, MIT"),
        *(Model(name, "cloner", source, licence) for name, (source, licence) in CLONERS.items()),
    )
}

ROLES = {
    "surrogates": "verifier",
    "judges": "verifier",
    "cloners": "cloner",
    "recogniser": "recogniser",
    "quality": "quality predictor",
    "guide": "recogniser",
    "encoder": "recogniser",
    "voices": "voice",
    "aligners": "aligner",
    "taggers": "tagger",
}
SINGLE_ROLES = {"recogniser", "quality", "guide", "encoder"}

_SHARED = {
    "quality": ["distill-mos"],
    "guide": ["whisper-tiny"],
    "encoder": ["whisper-small"],
    "voices": ["piper-ljspeech", "piper-john", "kokoro"],
    "aligners": ["wav2vec2-letters"],
    "taggers": ["bert-ner"],
}

PRESETS = {
    "standard": {
        "surrogates": ["ecapa", "campplus"],
        "judges": ["xvector", "resnet", "eres2net"],
        "cloners": ["qwen3-tts"],
        "recogniser": ["whisper-small"],
        **_SHARED,
    },
    "compact": {
        "surrogates": ["ge2e", "whisper-stats"],
        "judges": ["wav2vec2-stats"],
        "cloners": ["stand-in"],
        "recogniser": ["whisper-base"],
        **_SHARED,
    },
}
