"""Which files may be read as transcripts, whose content is released."""

import os
from pathlib import Path

from voxveil.buckets import is_remote
from voxveil.errors import InputError
from voxveil.storage import is_file


def is_transcript_file(path: Path, corpus_directory: Path, companion: Path | None) -> bool:
    """Return whether `path` is a regular file of the corpus.

    A symbolic link counts if its target is inside `corpus_directory`, or if the corpus mirrors
    another tree, as `cp -rs` makes it: the target has the link's name, and the same position
    relative to `companion`, a file that the transcript describes.
    """
    if is_remote(path) or not path.is_symlink():
        return is_file(path)
    if not is_file(path):
        return False
    if (target := path.resolve()).is_relative_to(corpus_directory.resolve()):
        return True
    if companion is None or target.name != path.name:
        return False
    mirrored = target.parent / os.path.relpath(companion, path.parent)
    return is_file(mirrored) and is_file(companion) and mirrored.samefile(companion)


def require_transcript_file(path: Path, corpus_directory: Path, companion: Path | None) -> Path:
    """Return `path`, or raise InputError if `is_transcript_file` rejects it."""
    if not is_transcript_file(path, corpus_directory, companion):
        raise InputError(
            f"The transcript {path} is not a regular file inside the corpus. Replace it with a "
            "copy of the text, or remove it."
        )
    return path
