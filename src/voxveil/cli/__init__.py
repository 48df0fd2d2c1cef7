"""The `voxveil` command: it parses, calls the library and prints."""

import json
import logging
import os
import signal
from collections.abc import Sequence
from datetime import UTC, datetime

from voxveil.cli.commands import run_command
from voxveil.cli.parser import parse
from voxveil.cli.results import present
from voxveil.errors import RefusedError, VoxveilError, one_line

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parsed = parse(argv)
    name, as_json, quiet, debug = map(parsed.pop, ("command", "json", "quiet", "debug"))
    log = logging.getLogger("voxveil")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    if parsed.pop("log_format") == "json":
        _log_as_json(log)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = {option: value for option, value in parsed.items() if value is not None}
    message, code = None, 0
    try:
        data, text = run_command(name, options)
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        message, code = _explain(error)
        data, text = present(error.result) if isinstance(error, RefusedError) else ({}, "")
        data |= {"error": message, "exit_code": code}
    if as_json or text:
        try:
            print(json.dumps(data, indent=2, default=str) if as_json else text, flush=True)
        except BrokenPipeError:  # its reader has seen enough, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if message:
        log.error("voxveil: %s", message)
    return code


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "stage": getattr(record, "stage", None),
            "message": record.getMessage(),
        }
        return json.dumps(fields)


def _log_as_json(log: logging.Logger) -> None:
    from voxveil import progress

    progress.BARS.set(False)
    log.handlers[0].setFormatter(_JsonFormatter())
    logging.captureWarnings(True)
    logging.getLogger().handlers = log.handlers


def _explain(error: BaseException) -> tuple[str, int]:
    if isinstance(error, VoxveilError):
        return str(error), error.exit_code
    if isinstance(error, KeyboardInterrupt):
        return "Stopped. Finished work is kept: run the same command to go on.", _INTERRUPTED
    # A temporary disk that is full, and a store that is down, are no OSError to their libraries.
    if isinstance(error, OSError) or type(error).__module__.startswith(("sqlite3", "botocore")):
        return f"{error}. Finished work is kept: mend this and run again.", 1
    return f"Unexpected {type(error).__name__}: {one_line(error)}\n--debug shows where.", 1
