"""A virtual environment and weights for each real cloner, kept in voxveil's cache.

Cloners with the same requirements share a folder, which holds `venv`, `weights`, and a marker
for each cloner that is ready.
"""

import fcntl
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from voxveil.errors import ModelError
from voxveil.models.sources import cache_folder
from voxveil.storage import fingerprint, write_atomically

ADAPTERS = Path(__file__).with_name("adapters.py")

# How Python's tracebacks and pip name a cause. Advice often follows it on further lines.
_CAUSE = re.compile(r"^(?:[\w.]*(?:Error|Exception)|ERROR): (.+)", re.MULTILINE)


@dataclass(frozen=True)
class ClonerEnvironment:
    """`adapter` is one of `adapters.LOADERS`, and `model` is what that loader takes."""

    adapter: str
    model: str
    requirements: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.model.partition('@')[0]} with the Python package {self.requirements[0]}"

    @property
    def folder(self) -> Path:
        return cache_folder() / "cloners" / fingerprint(self.requirements)

    @property
    def python(self) -> Path:
        return self.folder / "venv/bin/python"

    @property
    def weights(self) -> Path:
        return self.folder / "weights"

    @property
    def _marker(self) -> Path:
        return self.folder / f"{fingerprint(self.adapter, self.model)}.json"

    @property
    def _install_marker(self) -> Path:
        return self.folder / "venv/installed"

    def _installed(self) -> bool:
        # The link to the interpreter dangles once the Python that made it is removed.
        return self._install_marker.exists() and self.python.exists()

    def cached(self) -> Path | None:
        """The marker. Its content names the model and the requirements, alike on any machine."""
        ready = self._installed() and self.weights.is_dir() and self._marker.exists()
        return self._marker if ready else None

    def command(self) -> list[str]:
        return self._adapter_command("serve")

    def _adapter_command(self, action: str) -> list[str]:
        # -E keeps voxveil's PYTHONPATH from putting other versions before the cloner's own.
        script = [str(self.python), "-E", str(ADAPTERS)]
        return [*script, action, self.adapter, self.model, str(self.weights)]

    def install(self) -> None:
        """The libraries, without the weights."""
        with self._locked() as lock:
            if self._installed():
                return
            venv = str(self.folder / "venv")
            _run([sys.executable, "-m", "venv", "--clear", "--without-pip", venv], lock)
            pip = [sys.executable, "-m", "pip", "--python", str(self.python)]
            options = ["--disable-pip-version-check", "--no-input", "--retries=2"]
            _run([*pip, "install", *options, *self.requirements], lock)
            self._install_marker.touch()

    def download(self) -> Path:
        self.install()
        with self._locked() as lock:
            if not self.cached():
                self._fetch_weights(lock)
                write_atomically(self._marker, json.dumps(asdict(self), indent=2).encode())
        return self._marker

    def _fetch_weights(self, lock: IO[bytes]) -> None:
        # Coqui takes any file or folder that exists for complete, so whatever no finished
        # download has listed is removed first. The rest stays: five models share FreeVC.
        listing = self.weights / "complete.json"
        if listing.exists():
            complete = {listing.name, *json.loads(listing.read_bytes())}
        else:
            complete = set()
            for marker in self.folder.glob("*.json"):  # their weights were deleted
                marker.unlink()
        self.weights.mkdir(exist_ok=True)
        for name in sorted(set(self._weight_names()) - complete, reverse=True):
            path = self.weights / name
            if path.is_dir() and not path.is_symlink():
                path.rmdir()
            else:
                path.unlink()
        _run(self._adapter_command("fetch"), lock)
        write_atomically(listing, json.dumps(self._weight_names()).encode(), durable=True)

    def _weight_names(self) -> list[str]:
        return [str(path.relative_to(self.weights)) for path in self.weights.rglob("*")]

    @contextmanager
    def _locked(self) -> Iterator[IO[bytes]]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / "lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield lock
        except OSError as error:
            raise ModelError(f"{error.filename or self.folder}: {error.strerror}") from error


def _run(command: list[str], lock: IO[bytes]) -> None:
    run = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        cwd=Path(lock.name).parent,  # `python -m` imports from the current folder
        # pip would count packages on PYTHONPATH as installed.
        env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        # A child that outlives a killed voxveil keeps the next download waiting.
        pass_fds=[lock.fileno()],
    )
    if run.returncode:
        causes = _CAUSE.findall(run.stderr) or run.stderr.strip().splitlines()
        raise ModelError(causes[-1] if causes else f"its setup ended with code {run.returncode}")


_TORCH = ("torch==2.14.1", "torchaudio==2.11.1")
_QWEN = ("qwen-tts==0.1.1", *_TORCH)
# Chatterbox pins its own torch. Its watermarker needs pkg_resources, which setuptools has dropped.
_CHATTERBOX = ("chatterbox-tts==0.1.7", "resemble-perth==1.0.1", "setuptools==80.9.0")
# Coqui does not import without a codec, and leaves out gruut, which some models' phonemes need.
_COQUI = ("coqui-tts[codec]==0.28.0", "gruut==2.4.0", "transformers==4.57.3", *_TORCH)


def _ljspeech(name: str, licence: str) -> tuple[ClonerEnvironment, str]:
    model = f"tts_models/en/ljspeech/{name}"
    return ClonerEnvironment("coqui-with-freevc", model, _COQUI), f"{licence}; FreeVC: MIT"


# Each cloner's environment, and the licence of its weights.
CLONERS: dict[str, tuple[ClonerEnvironment, str]] = {
    "qwen3-tts": (
        ClonerEnvironment(
            "qwen", "Qwen/Qwen3-TTS-12Hz-0.6B-Base@5d83992436eae1d760afd27aff78a71d676296fc", _QWEN
        ),
        "Apache-2.0",
    ),
    "chatterbox": (
        ClonerEnvironment(
            "chatterbox",
            "ResembleAI/chatterbox@5bb1f6ee58e50c3b8d408bc82a6d3740c2db6e18",
            _CHATTERBOX,
        ),
        "MIT",
    ),
    "your-tts": (
        ClonerEnvironment("your-tts", "tts_models/multilingual/multi-dataset/your_tts", _COQUI),
        "CC-BY-NC-ND-4.0 (non-commercial)",
    ),
    "speedy-speech": _ljspeech("speedy-speech", "Apache-2.0"),
    "fast-pitch": _ljspeech("fast_pitch", "Apache-2.0"),
    "glow-tts": _ljspeech("glow-tts", "MPL-2.0"),
    "tacotron2-ddc": _ljspeech("tacotron2-DDC", "Apache-2.0"),
    "tacotron2-dca": _ljspeech("tacotron2-DCA", "MPL-2.0"),
}
