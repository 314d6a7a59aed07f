"""One self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

import attrs

from .tables import as_html


@attrs.frozen(eq=False)
class Section:
    """A heading with some text, a frame, functions that each draw on `ax`, and a command."""

    title: str
    text: str = ""
    table: Any = None
    figures: Sequence[Callable[..., Any]] = ()
    folded: bool = False
    code: str = ""


def as_page(title: str, verdicts: Sequence[str], sections: Sequence[Section]) -> str:
    import jinja2

    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    return template.render(
        title=title, verdicts=verdicts, sections=sections, as_html=as_html, picture=_picture
    )


def _picture(draw: Callable[..., Any]) -> dict[str, str]:
    title, content = rendered(draw, "png")
    return {"alt": title, "data": base64.b64encode(content).decode()}


def rendered(draw: Callable[..., Any], form: str) -> tuple[str, bytes]:
    """A figure's title, and its file: a "png", or a "pdf" for a paper.

    That has the width of a page's text, and leaves its title to the caption.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    width, height = (5.5, 3.2) if form == "pdf" else (7.2, 4.2)
    figure, content = Figure(figsize=(width, height), layout="constrained"), io.BytesIO()
    ax = draw(ax=figure.add_subplot())
    title = ax.get_title(loc="left")
    ax.set_title("" if form == "pdf" else title, loc="left", fontsize=11)
    labels = max(
        len(ax.get_yticklabels()) * (not ax.images),
        len(ax.texts),
        len(ax.lines) * bool(ax.get_legend()),
    )
    figure.set_figheight(max(height, 0.3 * labels))
    # Publishers refuse the default Type 3 fonts. Without a date, a rerun gives the same file.
    with warnings.catch_warnings(), rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph")  # The tables still show such names.
        figure.savefig(content, format=form, dpi=130, metadata={"CreationDate": None})
    return title, content.getvalue()
