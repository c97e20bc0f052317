"""Blocks as HTML, for a notebook cell, a widget or a page."""

from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from threatmodel.core.masking import Id, printable
from threatmodel.render.blocks import Block, as_text


@cache
def templates() -> Environment:
    """Templates, by their path in the package. Each value that they print is masked and escaped."""
    environment = Environment(
        loader=PackageLoader("threatmodel", "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) in (str, Id) else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as_text"] = as_text
    environment.filters["code"] = lambda text: escape(printable(text, "\n"))
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def to_html(blocks: Iterable[Block]) -> Markup:
    """A fragment that brings its own styles and follows JupyterLab's theme."""
    return Markup(templates().get_template("render/blocks.html").render(blocks=blocks))
