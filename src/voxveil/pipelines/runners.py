"""Beam on this machine's cores, or on a runner that the user names."""

import itertools
import multiprocessing
import os
import threading
from multiprocessing.connection import Connection
from typing import Any

import apache_beam as beam
import grpc._server
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, worker_handlers
from apache_beam.runners.worker.sdk_worker import SdkHarness
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from voxveil.engines import LOCAL, Engines
from voxveil.pipelines.step import Step


def open_pipeline(step: Step[Any, Any], engines: Engines, most_at_once: int) -> beam.Pipeline:
    if engines.runner != LOCAL:
        if "fnapi" in engines.runner.lower():
            _listen_on_loopback_only()
            _exit_when_a_worker_dies()
        return beam.Pipeline(engines.runner, PipelineOptions(list(engines.beam_options)))
    _listen_on_unix_sockets()
    _exit_when_a_worker_dies()
    workers = min(engines.workers, most_at_once)
    environment = _forked_workers(workers) if workers > 1 else None
    # Named outright, because DirectRunner would download Prism.
    runner = FnApiRunner(default_environment=environment)
    return beam.Pipeline(runner, PipelineOptions([], direct_num_workers=workers))


def _forked_workers(count: int) -> SubprocessSDKEnvironment:
    """Beam's own would each import everything again. These fork now, before gRPC has threads."""
    idle = []
    for _ in range(count):
        theirs, ours = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=_work, args=[theirs])
        process.start()
        idle.append((process, ours))

    @worker_handlers.WorkerHandler.register_environment(python_urns.SUBPROCESS_SDK, bytes)
    class Forked(worker_handlers.SubprocessSdkWorkerHandler):
        def port_from_worker(self, port: str) -> str:
            return port  # the address that _listen_on_unix_sockets returned as the port

        def start_worker(self) -> None:
            self.worker_thread = threading.Thread(name="run_worker", target=self._run)
            self.worker_thread.start()

        def _run(self) -> None:
            process, pipe = idle.pop()
            pipe.send((self.control_address, self.worker_id))
            process.join()
            if process.exitcode:
                raise ChildProcessError(f"A worker ended with code {process.exitcode}")

    return SubprocessSDKEnvironment.from_command_string("forked")


def _work(pipe: Connection) -> None:
    address, name = pipe.recv()
    SdkHarness(address, worker_id=name).run()


def _listen_on_unix_sockets() -> None:
    """Replace the runner's unauthenticated TCP ports with sockets in the current directory.

    That directory has mode 0700, and the workers inherit it. A relative path stays within the 107
    bytes of a socket address, however long TMPDIR is.
    """
    add_port, socket_numbers = grpc._server._Server.add_insecure_port, itertools.count()

    def add_unix_socket(server: Any, address: str) -> str:
        unix_address = f"unix:beam-{next(socket_numbers)}.sock"
        add_port(server, unix_address)
        return unix_address

    grpc._server._Server.add_insecure_port = add_unix_socket


def _listen_on_loopback_only() -> None:
    """Bind the runner's ports to loopback. Beam's own worker processes connect only over TCP."""
    add_port = grpc._server._Server.add_insecure_port

    def add_loopback_port(server: Any, address: str) -> int:
        return add_port(server, f"localhost:{address.rpartition(':')[2]}")

    grpc._server._Server.add_insecure_port = add_loopback_port


def _exit_when_a_worker_dies() -> None:
    """The runner would wait for ever. The only sign is an error in the worker's own thread."""

    def report_and_exit(failure: threading.ExceptHookArgs) -> None:
        threading.__excepthook__(failure)
        if failure.thread and failure.thread.name == "run_worker":
            os._exit(1)

    threading.excepthook = report_and_exit
