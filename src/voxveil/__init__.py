"""Release speech corpora without handing out their speakers' voices."""

import importlib
from typing import TYPE_CHECKING, Any

from voxveil.errors import InputError, ModelError, RefusedError, SchemaError, VoxveilError

if TYPE_CHECKING:
    from voxveil.praka.reporting import praka_client_report, praka_report
    from voxveil.praka.safewords import praka_safewords
    from voxveil.protector import Protector, Stream
    from voxveil.release.verifying import verify
    from voxveil.workflow import (
        Forecast,
        Summary,
        evaluate,
        ingest,
        protect,
        sanitize,
        train,
        try_protection,
    )
    from voxveil.workflow.aggregating import praka_aggregate
    from voxveil.workflow.restoring import restore
    from voxveil.workflow.withdrawing import withdraw

__all__ = [
    "Forecast",
    "InputError",
    "ModelError",
    "Protector",
    "RefusedError",
    "SchemaError",
    "Stream",
    "Summary",
    "VoxveilError",
    "evaluate",
    "ingest",
    "praka_aggregate",
    "praka_client_report",
    "praka_report",
    "praka_safewords",
    "protect",
    "restore",
    "sanitize",
    "train",
    "try_protection",
    "verify",
    "withdraw",
]

_MODULES = {  # the rest are the workflow's
    "Protector": "protector",
    "Stream": "protector",
    "praka_aggregate": "workflow.aggregating",
    "praka_client_report": "praka.reporting",
    "praka_report": "praka.reporting",
    "praka_safewords": "praka.safewords",
    "restore": "workflow.restoring",
    "verify": "release.verifying",
    "withdraw": "workflow.withdrawing",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `voxveil --help` and each worker start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'voxveil' has no attribute {name!r}")
    return getattr(importlib.import_module(f"voxveil.{_MODULES.get(name, 'workflow')}"), name)
