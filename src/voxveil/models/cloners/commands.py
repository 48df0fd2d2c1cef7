"""Sources of the cloners that need no environment of their own."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from voxveil.errors import ModelError
from voxveil.models.sources import Source


@runtime_checkable
class Runnable(Protocol):
    def command(self) -> list[str]: ...


@dataclass(frozen=True)
class StandIn:
    parts: tuple[Source, ...]  # a Whisper, then the voices

    def __str__(self) -> str:
        return "whisper-tiny and Piper's voices"

    def cached(self) -> Path | None:
        paths = [part.cached() for part in self.parts]
        return paths[0] if all(paths) else None

    def download(self) -> Path:
        paths = [part.cached() or part.download() for part in self.parts]
        return paths[0]

    def command(self) -> list[str]:
        files = [str(part.cached()) for part in self.parts]
        return [sys.executable, "-m", "voxveil.models.cloners.stand_in", *files]


@dataclass(frozen=True)
class UserCommand:
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        return self.arguments[0]

    def cached(self) -> Path | None:
        program = shutil.which(self.arguments[0])
        return Path(program) if program else None

    def download(self) -> Path:
        raise ModelError("there is no such program")

    def command(self) -> list[str]:
        return list(self.arguments)
