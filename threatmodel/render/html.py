"""Blocks as HTML, for a notebook cell, a widget or a page."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from threatmodel.core.masking import Id, printable
from threatmodel.core.notebook_steps import for_notebook, for_widget
from threatmodel.render.blocks import Block, Figure, as_text
from threatmodel.render.terms import Explainer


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
    environment.filters["as_image"] = _as_image
    environment.filters["as_text"] = as_text
    environment.filters["code"] = lambda text: escape(printable(text, "\n"))
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def to_html(blocks: Iterable[Block]) -> Markup:
    """A fragment that brings its own styles and follows JupyterLab's theme."""
    return _fragment(blocks, lambda text: text)


def to_widget(blocks: Iterable[Block]) -> Markup:
    """The same for a widget: next steps are those of the app, or of the notebook that it is in."""
    return _fragment(blocks, for_widget)


def to_notebook(blocks: Iterable[Block]) -> Markup:
    """The same for a cell: next steps are in Python, and pictures show in an untrusted notebook."""
    return _fragment(blocks, for_notebook, in_notebook=True)


def _fragment(
    blocks: Iterable[Block], reword: Callable[[str], str], in_notebook: bool = False
) -> Markup:
    explain = Explainer()
    page = templates().get_template("render/blocks.html")
    return Markup(
        page.render(
            blocks=blocks,
            in_notebook=in_notebook,
            prose=lambda text: explain(reword(text)),
            cell_text=reword,
        )
    )


def _as_image(figure: Figure, drawn: str) -> str | None:
    svg = (figure.still() if figure.still else drawn).strip()
    if not svg.startswith("<svg"):
        return None
    # Its text is masked already, and as plain text the whole would be taken for a credential.
    return Markup("data:image/svg+xml;base64,{}").format(b64encode(svg.encode()).decode())
