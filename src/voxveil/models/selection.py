"""What --models names: a preset, or a YAML file that lists models by role."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from voxveil.errors import InputError
from voxveil.models.cloners.commands import UserCommand
from voxveil.models.model import ARCHITECTURES, Calibration, Model
from voxveil.models.registry import PRESETS, PUBLISHED, ROLES, SINGLE_ROLES
from voxveil.models.sources import LocalFiles
from voxveil.validation import LOWER_CASE, Validated, known_name, suggest
from voxveil.yaml_files import read_mapping

Selection = dict[str, list[Model]]
_Name = Annotated[str, Field(pattern=r"^[\w.+-]{1,64}$")]


class _OwnModel(Validated):
    architecture: str
    path: Path
    name: _Name | None = None
    calibration: Calibration | None = None
    language: Annotated[str, LOWER_CASE, Field(pattern="^[a-z]{2,3}$")] | None = None


class _OwnCloner(Validated):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: list[str] = Field(min_length=1)
    name: _Name = "own-cloner"


def select_models(choice: str, preset_surrogates: int | None = None) -> Selection:
    """Past the first `preset_surrogates`, a preset's surrogates are judges."""
    if preset := PRESETS.get(choice.lower()):
        selection = {role: [PUBLISHED[name] for name in names] for role, names in preset.items()}
        surrogates = selection["surrogates"][:preset_surrogates]
        judges = selection["surrogates"][len(surrogates) :] + selection["judges"]
        return selection | {"surrogates": surrogates, "judges": judges}
    path = Path(choice).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"--models {choice} is no file and no preset. {suggest(choice, PRESETS)}")
    document = read_mapping(path, "list models by role, as in `surrogates: [ecapa]`")
    base = known_name(document.pop("preset", "standard"), PRESETS, f"{path}: unknown preset")
    selection = select_models(base, preset_surrogates)
    for role, entries in document.items():
        known_name(role, ROLES, f"{path}: unknown role")
        if not entries:
            raise InputError(f"{path}: {role} lists no model.")
        listed = entries if isinstance(entries, list) else [entries]
        if role in SINGLE_ROLES and len(listed) > 1:
            raise InputError(f"{path}: {role} takes one model.")
        selection[role] = [_model(entry, role, path) for entry in listed]
    if "surrogates" not in document:  # one that is named as a judge is not trained against
        unseen = [model for model in selection["surrogates"] if model not in selection["judges"]]
        selection["surrogates"] = unseen or selection["surrogates"]
    elif "judges" not in document:
        verifiers = select_models(base, 0)["judges"]
        selection["judges"] = [model for model in verifiers if model not in selection["surrogates"]]
    named: dict[str, Model] = {}
    for model in (model for models in selection.values() for model in models):
        if named.setdefault(model.name, model) != model:
            raise InputError(f"{path}: two models are called {model.name}. Give one a `name`.")
    return selection


def _model(entry: Any, role: str, file: Path) -> Model:
    if not isinstance(entry, dict):
        model = PUBLISHED[known_name(entry, PUBLISHED, f"{file}: unknown model")]
    elif role == "cloners":
        cloner = _OwnCloner.parse(entry, f"{file}: {role}:")
        # It will run in another folder, so files that lie beside the models file are named in full.
        beside = [os.path.join(file.parent, argument) for argument in cloner.command]
        command = [
            b if os.path.isfile(b) else a for a, b in zip(cloner.command, beside, strict=True)
        ]
        model = Model(cloner.name, "cloner", UserCommand(tuple(command)), "your own")
    else:
        own = _OwnModel.parse(entry, f"{file}: {role}:")
        architecture = known_name(own.architecture, ARCHITECTURES, f"{file}: unknown architecture")
        source = LocalFiles(
            file.parent / own.path.expanduser(), ARCHITECTURES[architecture].weight_files
        )
        if role in ("aligners", "taggers") and not own.language:
            raise InputError(f"{file}: each of the {role} needs its `language`, such as fr.")
        name = own.name or f"own-{architecture}"
        model = Model(name, architecture, source, "your own", own.calibration, own.language)
    if ARCHITECTURES[model.architecture].kind != ROLES[role]:
        raise InputError(f"{file}: {model.name} is under {role}, but is not a {ROLES[role]}.")
    return model
