"""The secret from which every pseudonym and random draw derives."""

import hmac
import json
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from voxveil.errors import InputError
from voxveil.storage import write_atomically


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(32))

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            raise InputError("The key file does not exist. --key takes the path of a file.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            digits = file.read(4096).strip()
        if not re.fullmatch(r"[0-9a-fA-F]{64}", digits):
            raise InputError(
                f"The key file {path} must hold 64 hex digits. Make one with: openssl rand -hex 32"
            )
        return cls(bytes.fromhex(digits))

    def write(self, path: Path) -> None:
        write_atomically(path, f"{self.secret.hex()}\n".encode(), durable=True)

    def derive(self, *purpose: str | int) -> bytes:
        """32 bytes that tell nothing about the key, or about those for any other purpose."""
        return hmac.digest(self.secret, json.dumps(purpose).encode(), "sha256")

    def subkey(self, *purpose: str) -> Self:
        """A key to hand to a worker, good for one purpose only."""
        return type(self)(self.derive("subkey", *purpose))

    def generator(self, *purpose: str) -> np.random.Generator:
        # NumPy keeps 128 bits of its seed. PyTorch's CPU generator keeps 32, few enough to try.
        return np.random.default_rng(int.from_bytes(self.derive("generator", *purpose)))

    @property
    def public_id(self) -> str:
        """Tells keys apart, and is safe to publish."""
        return self.derive("public id").hex()[:16]
