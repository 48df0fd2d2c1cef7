"""Pages that stand alone: everything is inline, and every value is escaped."""

import base64
from typing import Any

import jinja2

from voxveil.audit import wording

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(wording=wording, **values)
