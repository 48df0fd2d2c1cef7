"""Where the work runs: on this machine, or on clusters that exist already."""

from typing import Annotated, Any

from pydantic import model_validator

from voxveil.validation import WORDS, Validated, Workers

LOCAL, DASK = "local", "dask"


class Engines(Validated):
    workers: Workers
    runner: str = LOCAL  # or the name of any Beam runner
    dask_address: str | None = None
    ray_address: str | None = None
    beam_options: Annotated[tuple[str, ...], WORDS] = ()

    @model_validator(mode="before")
    @classmethod
    def _consistent(cls, given: dict[str, Any]) -> dict[str, Any]:
        address = given.get("dask_address")
        runner = str(given.get("runner") or (DASK if address else LOCAL))
        runner = {LOCAL: LOCAL, DASK: DASK, "daskrunner": DASK}.get(runner.lower(), runner)
        if (runner == DASK) != bool(address):
            raise ValueError("the runner dask and dask_address go together")
        if runner == LOCAL and given.get("beam_options"):
            raise ValueError("Beam's own options need a runner other than local")
        return given | {"runner": runner}

    def only_engines(self, **changes: Any) -> "Engines":
        return Engines(**{name: getattr(self, name) for name in Engines.model_fields} | changes)
