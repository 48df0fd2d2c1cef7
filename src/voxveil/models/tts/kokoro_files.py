"""Kokoro's languages and voice files, and downloading them."""

import csv
import hashlib
import io
import os
import tarfile
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from voxveil.errors import ModelError
from voxveil.models.sources import HubFiles, cache_folder
from voxveil.storage import write_atomically


class Language(NamedTuple):
    default_voice: str  # its first letter is shared by all the native voices of the language
    espeak_voice: str | None


class VoiceFile(NamedTuple):
    pitch_hz: float  # the median of the F0 that the model predicts for the voice
    sha256: str


LANGUAGES = {
    "en": Language("af_heart", "en-us"),
    "es": Language("ef_dora", "es"),
    "fr": Language("ff_siwis", "fr"),
    "hi": Language("hf_alpha", "hi"),
    "it": Language("if_sara", "it"),
    "pt": Language("pf_dora", "pt-br"),
    "zh": Language("zf_xiaoxiao", None),
}

# Whispering, character and mid-range voices are left out, so that there are two distinct registers.
VOICE_FILES = {
    row["name"]: VoiceFile(float(row["pitch_hz"]), row["sha256"])
    for row in csv.DictReader(
        Path(__file__).with_name("kokoro_voices.csv").read_text("ascii").splitlines()
    )
}

_REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
_REVISION = "1939ad2a8e416c0acfeecc08a694d14ef25f2231"
_GRAPH_FILES = ("onnx/model.onnx", "tokenizer.json")
_NPM_ARCHIVE = "kokoro-js/-/kokoro-js-1.2.1.tgz"
_NPM_SHA256 = "1f0d0383ef0349af0bd9440d81dc12abbea3a5392eb645283eda876f537f5860"


def get_voice_path(graph_path: Path, name: str) -> Path:
    """Return the path of the voice `name` in the hub's layout, given that of onnx/model.onnx."""
    return graph_path.parent.parent / "voices" / f"{name}.bin"


def read_voice_file(graph_path: Path, name: str) -> bytes:
    """Return the bytes of the voice `name`. Raises ModelError unless they are the pinned ones."""
    path = get_voice_path(graph_path, name)
    if not _is_intact(path, name):
        raise ModelError(
            f"Kokoro's voice {path} is missing or has the wrong checksum. Copy the `voices` "
            "directory of Kokoro v1.0 there, or run `voxveil models download`."
        )
    return path.read_bytes()


@dataclass(frozen=True)
class KokoroFiles:
    """Kokoro in the hub's layout, in voxveil's cache.

    Its makers publish the voices on the hub and in an npm package. Each is pinned by checksum, so
    either source gives the same bytes.
    """

    def __str__(self) -> str:
        return f"huggingface.co/{_REPOSITORY}"

    @property
    def _directory(self) -> Path:
        return cache_folder() / _REPOSITORY / _REVISION

    def cached(self) -> Path | None:
        paths = [self._directory / name for name in _GRAPH_FILES]
        is_complete = all(path.exists() for path in paths) and not self._list_missing_voices()
        return paths[0] if is_complete else None

    def download(self) -> Path:
        graph_path = self._directory / _GRAPH_FILES[0]
        HubFiles(_REPOSITORY, _REVISION, _GRAPH_FILES).download(self._directory)
        try:
            self._store_voices(_download_hub_voice)
        except ModelError as hub_error:
            try:
                self._store_voices(_open_npm_archive())
            except (OSError, HTTPException, ModelError) as error:
                raise ModelError(
                    f"its voices are neither on the hub ({hub_error}) nor on npm ({error})"
                ) from error
        return graph_path

    def _list_missing_voices(self) -> list[str]:
        graph_path = self._directory / _GRAPH_FILES[0]
        return [n for n in VOICE_FILES if not _is_intact(get_voice_path(graph_path, n), n)]

    def _store_voices(self, fetch_voice: Callable[[str], bytes]) -> None:
        for name in self._list_missing_voices():
            data = fetch_voice(name)
            if hashlib.sha256(data).hexdigest() != VOICE_FILES[name].sha256:
                raise ModelError(f"the voice {name} has the wrong checksum")
            write_atomically(get_voice_path(self._directory / _GRAPH_FILES[0], name), data)


def _is_intact(path: Path, name: str) -> bool:
    return (
        path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == VOICE_FILES[name].sha256
    )


def _download_hub_voice(name: str) -> bytes:
    return HubFiles(_REPOSITORY, _REVISION, (f"voices/{name}.bin",)).download().read_bytes()


def _open_npm_archive() -> Callable[[str], bytes]:
    """Download the makers' npm package, and return a reader of its voices. Nothing in it is run."""
    registry = os.environ.get("NPM_CONFIG_REGISTRY", "https://registry.npmjs.org").rstrip("/")
    with urllib.request.urlopen(f"{registry}/{_NPM_ARCHIVE}", timeout=60) as response:
        data = response.read()
    if hashlib.sha256(data).hexdigest() != _NPM_SHA256:
        raise ModelError("the package has the wrong checksum")
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        voices = {
            Path(member.name).stem: file.read()
            for member in archive
            if member.name.endswith(".bin") and (file := archive.extractfile(member))
        }
    return voices.__getitem__
