"""Reading the YAML that users write."""

from pathlib import Path
from typing import Any

import yaml

from voxveil.errors import InputError
from voxveil.text_files import check_size

MAX_BYTES = 1 << 20


class _Loader(yaml.SafeLoader):
    """Names are read in any letter case, and one given twice is refused, not overridden."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        written = super().construct_mapping(node, deep)
        mapping = {str(name).lower().replace("-", "_"): value for name, value in written.items()}
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(
                problem="a name is given twice", problem_mark=node.start_mark
            )
        return mapping


def read_mapping(path: Path, expected: str) -> dict[str, Any]:
    try:
        check_size(path, MAX_BYTES)
        document = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must {expected}.")
    return document
