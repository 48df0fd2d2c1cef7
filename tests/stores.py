"""An S3 server on loopback, which can be made to fail."""

import contextlib
import logging
import random
import threading
from types import SimpleNamespace

import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from voxveil.buckets import as_path
from voxveil.storage import files_under, write_atomically

BUCKETS = ("corpus", "private", "releases")


@contextlib.contextmanager
def serving():
    """Set `failing` to the share of requests to fail, or `refuses` to choose those to refuse."""
    store = SimpleNamespace(failing=0, failed=0, refuses=lambda method, path: False)
    s3, draws, turn = (
        DomainDispatcherApplication(create_backend_app),
        random.Random(0),
        threading.Lock(),
    )

    def application(request, respond):
        refused = store.refuses(request["REQUEST_METHOD"], request["PATH_INFO"])
        if not refused and draws.random() >= store.failing:
            with turn:  # moto is not safe between threads
                return list(s3(request, respond))
        store.failed += 1
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        respond("403 Forbidden" if refused else "503 Service Unavailable", [])
        return [b""]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "test")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in BUCKETS:
            as_path(f"s3://{name}").fs.call_s3("create_bucket", Bucket=name)
        yield store
    server.shutdown()


def upload(folder, place):
    for name in files_under(folder):
        write_atomically(as_path(place) / name, (folder / name).read_bytes())
    return as_path(place)


def download(place):
    folder = as_path(place)
    return {name: (folder / name).read_bytes() for name in files_under(folder, hidden=True)}
