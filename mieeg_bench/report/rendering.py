"""Filling the templates. A page holds its pictures, so that it needs no other file."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

import jinja2

from mieeg_bench.core.files import atomic
from mieeg_bench.report.formats import as_csv, as_html, as_latex


def render(template: str, path: Path, **content: Any) -> None:
    """Write piece by piece, so that only one picture is in memory."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mieeg_bench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(as_html=as_html, as_csv=as_csv, as_latex=as_latex, embed=embed)
    pieces = environment.get_template(template).generate(content)
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(pieces)


def embed(content: Path | str) -> str:
    """Return an address that holds a file, or text."""
    if isinstance(content, str):
        return f"data:text/plain;charset=utf-8;base64,{base64.b64encode(content.encode()).decode()}"
    kind = mimetypes.guess_type(content)[0] or "text/plain"
    return f"data:{kind};base64,{base64.b64encode(content.read_bytes()).decode()}"
