"""Paths in S3 and its kin. They are universal_pathlib's, which stand in for `Path` throughout."""

import functools
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from voxveil.errors import InputError, VoxveilError, one_line
from voxveil.spools import batches

SCHEME = "s3://"

_OPTIONS: dict[str, Any] = {
    "use_listings_cache": False,  # other machines write there
    "config_kwargs": {
        "retries": {"mode": "standard", "max_attempts": 8},
        "max_pool_connections": 32,
    },
}
_MOST_DELETED_AT_ONCE = 1000


class Status(NamedTuple):
    size: int
    modified_ns: int
    stamp: str  # changes with any write


def is_remote(path: object) -> bool:
    return not isinstance(path, Path) and str(path).startswith(SCHEME)


def as_path(place: Path | str) -> Path:
    if not isinstance(place, str):
        return place
    if not place.startswith(SCHEME):
        return Path(place)
    from upath import UPath

    # Only the bucket is parsed: fsspec would take :: in a file's name for a chain of protocols.
    bucket, _, key = place.removeprefix(SCHEME).partition("/")
    path: Any = UPath(f"{SCHEME}{bucket}/", **_OPTIONS)
    return path / key if key else path


def bucket_of(path: Path) -> str:
    return str(path).removeprefix(SCHEME).partition("/")[0]


def check_reachable(path: Any) -> None:
    try:
        with _asking(path):
            path.fs.call_s3("list_objects_v2", **_folder(path), MaxKeys=1)
    except OSError as error:
        raise (InputError if isinstance(error, FileNotFoundError) else VoxveilError)(
            f"Cannot list {path}: {one_line(error.__cause__ or error)}\nCheck that the bucket "
            "exists, and the credentials, region and AWS_ENDPOINT_URL."
        ) from None


@contextmanager
def _asking(path: Path) -> Iterator[None]:
    """A store that does not answer is no fault of a clip's, so it must not pass for one."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except (OSError, BotoCoreError, ClientError, TimeoutError) as error:
        raise ConnectionError(f"The store failed at {path}: {one_line(error)}") from error


def _folder(path: Any) -> dict[str, str]:
    bucket, _, key = path.path.partition("/")
    return {"Bucket": bucket, "Prefix": key and f"{key.rstrip('/')}/"}


def _status(size: int, fields: dict[str, Any]) -> Status:
    return Status(size, int(fields["LastModified"].timestamp()) * 10**9, fields["ETag"])


def status(path: Any) -> Status:
    with _asking(path):
        fields = path.fs.info(path.path)
    return _status(fields["size"], fields) if fields["type"] == "file" else Status(0, 0, "")


def objects(folder: Any, *, deep: bool = True) -> Iterator[tuple[str, Status]]:
    """By relative path, a page at a time."""
    request = _folder(folder) | ({} if deep else {"Delimiter": "/"})
    while True:
        with _asking(folder):
            page = folder.fs.call_s3("list_objects_v2", **request)
        for found in (found for found in page.get("Contents", ()) if found["Key"][-1] != "/"):
            yield found["Key"].removeprefix(request["Prefix"]), _status(found["Size"], found)
        if not page["IsTruncated"]:
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def put(path: Any, data: bytes, *, only_if_absent: bool = False) -> None:
    """An object appears whole or not at all. Raises FileExistsError if it had to be absent."""
    with _asking(path):
        try:
            path.fs.pipe_file(path.path, data, mode="create" if only_if_absent else "overwrite")
        except OSError as error:  # s3fs knows it only in AWS's own words
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise FileExistsError(str(path)) from None
            raise


def upload(local: Path, path: Any) -> None:
    with _asking(path):
        path.fs.put_file(str(local), path.path)


def delete(folder: Any, names: Iterable[str]) -> None:
    bucket, prefix = _folder(folder).values()
    for some in batches(names, _MOST_DELETED_AT_ONCE):
        listed = {"Objects": [{"Key": prefix + name} for name in some], "Quiet": True}
        with _asking(folder):
            reply = folder.fs.call_s3("delete_objects", Bucket=bucket, Delete=listed)
            for refusal in reply.get("Errors", ()):  # it answers 200 all the same
                raise OSError(f"{refusal['Key']} was not deleted: {refusal['Message']}")


def local_copy(path: Path) -> Path:
    """The file itself, or a private download that lasts until a few more have been made."""
    return Path(_downloaded(path, status(path).stamp).name) if is_remote(path) else path


@functools.lru_cache(maxsize=4)
def _downloaded(path: Any, stamp: str) -> IO[bytes]:
    """Decoders are not given a stream: they would take a failed request for its end."""
    copy = tempfile.NamedTemporaryFile(suffix=path.suffix, prefix=f"vv{os.getpid()}-")  # noqa: SIM115
    with _asking(path):
        path.fs.get_file(path.path, copy.name)
    return copy
