"""What each command calls. Each gives its result as data and as text."""

from pathlib import Path
from typing import Any

import voxveil
from voxveil.cli.results import present


def run_command(name: str, options: dict[str, Any]) -> tuple[Any, str]:
    if name == "models":
        return _models(**options)
    if name == "demo":
        from voxveil.demo import run_demo

        return present(run_demo(Path(options["out"]), options.get("workers")))
    if name == "run":
        from voxveil.recipes import run_recipe

        return present(run_recipe(Path(options.pop("recipe")), **options))
    if name == "praka":
        name = f"praka_{options.pop('step')}"
    return present(getattr(voxveil, name)(**options))


def _models(action: str, models: str | None = None) -> tuple[Any, str]:
    from voxveil.models.registry import PRESETS
    from voxveil.models.selection import select_models

    choices = list(PRESETS) if action == "list" and not models else [models or "standard"]
    rows: list[dict[str, Any]] = []
    for choice in choices:
        for role, members in select_models(choice).items():
            for model in members:
                if action == "download":
                    model.fetch()
                rows.append(
                    {
                        "models": choice,
                        "role": role,
                        "name": model.name,
                        "downloaded": model.source.cached() is not None,
                        "licence": model.licence,
                        "source": str(model.source),
                    }
                )
    words = {True: "yes", False: "no"}
    cells = [list(rows[0]), *([words.get(cell, cell) for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return rows, "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
