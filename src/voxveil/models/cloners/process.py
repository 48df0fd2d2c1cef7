"""voxveil's side of the protocol: a line of JSON to the cloner, and a line of JSON back."""

import contextlib
import json
import queue
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Self

from voxveil.audio import Waveform
from voxveil.audio.files import read_clip
from voxveil.errors import ClipError, VoxveilError, one_line

START_SECONDS = 900
CLONE_SECONDS = 600


class ClonerError(VoxveilError):
    """The cloner gave no speech. That says nothing about the protection."""


class ClonerProcess:
    """Started on first use, and again after it dies."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop()
        self._replies: queue.Queue[Any] = queue.Queue()
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, stderr=self._errors)
        except OSError as error:
            raise ClonerError(f"{self._command[0]} cannot be run: {error.strerror}") from None
        self._process = process
        threading.Thread(target=_listen, args=(process.stdout, self._replies), daemon=True).start()
        if not self._reply(START_SECONDS).get("ready"):
            self.stop()
            raise ClonerError('its first line was not {"ready": true}')

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            assert process.stdin
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
            self._errors.close()

    def clone(self, reference: Path, text: str, language: str, reference_text: str) -> Waveform:
        """`text` in the voice of `reference`. `reference_text` is empty where it is not known."""
        if not self._process:
            self.start()
        assert self._process and self._process.stdin  # noqa: PT018
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "clone.wav"
            request = {
                "reference": str(reference),
                "reference_text": reference_text,
                "text": text,
                "language": language,
                "output": str(output),
            }
            with contextlib.suppress(BrokenPipeError):  # the missing reply tells of it
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
                self._process.stdin.flush()
            reply = self._reply(CLONE_SECONDS)
            if reply.get("ok") is not True:
                raise ClonerError(str(reply.get("error") or "it did not answer ok"))
            try:
                return read_clip(output)
            except ClipError as error:
                raise ClonerError(f"its output is unusable: {error}") from None

    def _reply(self, seconds: float) -> dict[str, Any]:
        try:
            reply = self._replies.get(timeout=seconds)
        except queue.Empty:
            self.stop()
            raise ClonerError(f"it gave no answer in {seconds} s") from None
        if reply is None:
            self._errors.seek(0)
            last_words = self._errors.read().decode(errors="replace").strip()
            self.stop()
            raise ClonerError(f"it crashed: {one_line(Exception(last_words or 'no message'))}")
        return reply


def _listen(lines: IO[bytes], replies: queue.Queue[Any]) -> None:
    """Passes on each JSON object, and None at the end. Other lines are a library's chatter."""
    with lines:
        for line in lines:
            with contextlib.suppress(ValueError):
                if isinstance(reply := json.loads(line), dict):
                    replies.put(reply)
    replies.put(None)
