"""Writes the explorer's content as a page, and as text."""

import base64
import gzip
import json
from collections.abc import Mapping
from typing import Any

import jinja2

from matlower import _views

_COUNTS = (
    "instructions",
    "matrix_operations",
    "loads",
    "stores",
    "spills",
    "stack_bytes",
)


def summary(data: Mapping[str, Any]) -> str:
    tables = []
    for function in data["functions"]:
        for variant in function["variants"]:
            rows = [
                [tab["title"], *(counts.get(key, "-") for key in _COUNTS)]
                for tab in data["tabs"]
                if (counts := variant["stages"].get(tab["key"], {}).get("counts"))
            ]
            headings = ["stage", *(key.replace("_", " ") for key in _COUNTS)]
            title = f"@{function['name']} on {variant['label']}"
            tables.append(_views.table_text(title, headings, rows))
    return "\n\n".join(tables)


def page(title: str, data: Mapping[str, Any], text: str) -> str:
    # Compressed it is a tenth of the size, and in base64 no name can end the element it is in.
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("matlower.explorer", "page"), autoescape=True
    )
    return templates.get_template("page.html").render(
        title=title, summary=text, data=base64.b64encode(packed).decode()
    )
