"""Recipes: one job in YAML, or an experiment that audits a matrix of settings side by side."""

import difflib
import itertools
import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxveil import workflow
from voxveil.buckets import is_remote
from voxveil.errors import InputError, RefusedError
from voxveil.models.registry import PRESETS
from voxveil.praka.reporting import praka_report
from voxveil.praka.safewords import praka_safewords
from voxveil.release.verifying import verify
from voxveil.schemas.audit_tables import AUDIT, FIGURES
from voxveil.settings import Settings
from voxveil.storage import files_under, fingerprint, remove, write_atomically
from voxveil.validation import known_name
from voxveil.workflow import Summary
from voxveil.workflow.aggregating import praka_aggregate
from voxveil.workflow.restoring import restore
from voxveil.workflow.withdrawing import withdraw
from voxveil.workspace import open_workspace
from voxveil.yaml_files import read_mapping

if TYPE_CHECKING:
    from voxveil.audit.report.comparison import Trial

log = logging.getLogger(__name__)

# Each command's function, and the paths that it needs.
_COMMANDS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "protect": (workflow.protect, ("corpus", "out")),
    "sanitize": (workflow.sanitize, ("corpus", "out")),
    "evaluate": (workflow.evaluate, ("corpus", "processed", "work")),
    "train": (workflow.train, ("corpus", "work")),
    "ingest": (workflow.ingest, ("corpus", "work")),
    "restore": (restore, ("transcripts", "work")),
    "withdraw": (withdraw, ("out",)),
    "verify": (verify, ("out",)),
    "praka report": (praka_report, ("keywords", "reports", "vocabulary", "work")),
    "praka aggregate": (praka_aggregate, ("reports", "estimates")),
    "praka safewords": (praka_safewords, ("estimates", "safewords")),
}
_PATHS = {name for _, needed in _COMMANDS.values() for name in needed}
_PATHS |= {"key", "models", "output", "candidates", "withdrawals"}
_RUNNER = ("runner", "dask_address", "beam_options")
_DATE = "{date}"

MAX_TRIALS = 1000


@dataclass(frozen=True)
class Experiment:
    report: Path
    trials: list["Trial"]


def run_recipe(path: Path, **overrides: Any) -> Any:
    """Whatever its command gives, or an Experiment. `overrides` take the place of its settings."""
    recipe = read_mapping(path, "list settings by name, as in `corpus: LibriSpeech`")
    if "runner" in overrides or "dask_address" in overrides:
        recipe = {name: own for name, own in recipe.items() if name not in _RUNNER}
    if key := overrides.get("key"):
        overrides["key"] = Path(key).expanduser().absolute()
    recipe |= overrides
    if "matrix" in recipe:
        plan = plan_experiment(recipe, path)
        first = Settings.of(**next(iter(plan.values())))
        return _run_experiment(
            plan, first.work_folder, first.key if is_remote(first.work) else None
        )
    command = known_name(recipe.pop("command", "protect"), _COMMANDS, f"{path}: unknown command")
    function, needed = _COMMANDS[command]
    options = _located(recipe, path)
    if missing := [name for name in needed if options.get(name) is None]:
        if misspelt := difflib.get_close_matches(missing[0], options.keys() - _PATHS, n=1):
            raise InputError(f"Unknown setting {misspelt[0]!r}. Did you mean {missing[0]!r}?")
        raise InputError(f"{path}: {command} needs `{missing[0]}`.")
    return function(**options)


def plan_experiment(recipe: dict[str, Any], path: Path) -> dict[str, dict[str, Any]]:
    """Each trial's options by its name, all checked before the first is run."""
    shared = dict(recipe)
    matrices = shared.pop("matrix")
    if extra := {"command", "out", "skip_audit"} & shared.keys():
        raise InputError(
            f"{path}: an experiment audits and never publishes. Remove `{min(extra)}`."
        )
    if not shared.get("work"):
        raise InputError(f"{path}: an experiment needs `work`, a folder for its results.")
    trials: dict[str, dict[str, Any]] = {}
    for matrix in matrices if isinstance(matrices, list) and matrices else [matrices]:
        if not isinstance(matrix, dict) or not matrix or [] in matrix.values():
            raise InputError(f"{path}: `matrix` must give settings a list of values each.")
        axes = [values if isinstance(values, list) else [values] for values in matrix.values()]
        for values in itertools.product(*axes):
            if len(trials) == MAX_TRIALS:
                raise InputError(f"{path}: the matrix has more than {MAX_TRIALS} trials.")
            varied = dict(zip(matrix, values, strict=True))
            options = _located(shared | varied, path)
            Settings.of(**options)
            trials[", ".join(f"{name} {value}" for name, value in varied.items())] = options
    return trials


def _located(options: dict[str, Any], recipe: Path) -> dict[str, Any]:
    """Paths in a recipe start from the recipe's own folder."""
    if blank := [
        name for name in ("keywords", "redact", "withdrawals") if options.get(name, True) is None
    ]:
        raise InputError(f"{recipe}: `{blank[0]}` has no value, so nothing would be taken out.")
    located, out = dict(options), str(options.get("out"))
    if _DATE in out:
        if not options.get("work") or _DATE in str(options["work"]):
            raise InputError(
                f"{recipe}: dated releases need one undated `work`, so that they share their key "
                "and their withdrawals."
            )
        located["out"] = out.replace(_DATE, datetime.now(UTC).date().isoformat())
    for name in _PATHS:
        value = str(located.get(name) or "")
        if value and "://" not in value and not (name == "models" and value.lower() in PRESETS):
            located[name] = recipe.absolute().parent / Path(value).expanduser()
    return located


def _run_experiment(plan: dict[str, dict[str, Any]], root: Path, key: Path | None) -> Experiment:
    from voxveil.audit.report.comparison import Trial, render_comparison  # seconds to import

    trials = []
    with open_workspace(root, key):
        for number, (name, options) in enumerate(plan.items(), start=1):
            log.info("Trial %d of %d: %s", number, len(plan), name)
            # Trials of one corpus share a work folder, and so its sample and its cache.
            work = root / "corpora" / fingerprint(str(options["corpus"]))[:8]
            summary = _try({**options, "work": work})
            kept = root / "trials" / str(number)
            remove(kept)
            for file in files_under(work / AUDIT):
                write_atomically(kept / file, (work / AUDIT / file).read_bytes())
            figures = FIGURES.read(kept / FIGURES.name, "compare")
            assert summary.audit
            link = f"trials/{number}/report.html"
            trials.append(Trial.of(name, link, summary.audit, figures))
        write_atomically(root / "comparison.html", render_comparison(trials).encode())
    return Experiment(root / "comparison.html", trials)


def _try(options: dict[str, Any]) -> Summary:
    if not options.get("processed"):
        return workflow.try_protection(**options)
    try:
        return workflow.evaluate(**options)
    except RefusedError as refusal:
        return refusal.result
