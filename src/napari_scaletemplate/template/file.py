"""The template file: versioned JSON, with a line for each node and edge."""

import json
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ..storage import PathLike, replacing
from .template import Template

FORMAT = "scaletemplate-template"
VERSION = 1
MOST_BYTES = 64 << 20


def write_template(template: Template, path: PathLike) -> None:
    template.check(finished=False)
    entries = [f'"format": "{FORMAT}"', f'"version": {VERSION}']
    for name, items in asdict(template).items():
        lines = [
            json.dumps(item, ensure_ascii=False, default=lambda n: n.tolist()) for item in items
        ]
        body = "\n    " + ",\n    ".join(lines) + "\n  " if lines else ""
        entries.append(f'"{name}": [{body}]')
    with replacing(path) as scratch:
        scratch.write_text("{\n  " + ",\n  ".join(entries) + "\n}\n", encoding="utf-8")


def read_template(path: PathLike) -> Template:
    try:
        template = _parse(Path(path))
        template.check(finished=False)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"{path}: the template is damaged at {place}: {first['msg']}") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path}: this is not a template, or is damaged: {error}") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return template


def _parse(path: Path) -> Template:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"a template file may hold {MOST_BYTES >> 20} MB at most")
    data = json.loads(path.read_bytes())
    if not isinstance(data, dict) or data.pop("format", None) != FORMAT:
        raise ValueError(f'this is not a template: it lacks "format": "{FORMAT}"')
    version = data.pop("version", None)
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"the template is damaged: its version is {version!r}")
    if version > VERSION:
        raise ValueError(
            f"the template has version {version}, from a newer napari-scaletemplate; "
            f"this one reads version {VERSION}, so please upgrade"
        )
    return TypeAdapter(Template).validate_python(data, extra="forbid")
