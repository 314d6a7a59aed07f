"""One self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

import attrs

from ..io.files import StrPath, write_text
from .tables import cells, number_columns


@attrs.frozen(eq=False)
class Section:
    """A heading with some text, a frame, and functions that each draw on `ax`."""

    title: str
    text: str = ""
    table: Any = None
    figures: Sequence[Callable[..., Any]] = ()
    folded: bool = False


def write_page(
    path: StrPath, title: str, verdicts: Sequence[str], sections: Sequence[Section]
) -> None:
    import jinja2

    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    write_text(
        path,
        template.render(
            title=title,
            verdicts=verdicts,
            sections=sections,
            cells=cells,
            number_columns=number_columns,
            picture=_picture,
        ),
    )


def _picture(draw: Callable[..., Any]) -> dict[str, str]:
    from matplotlib.figure import Figure

    figure, content = Figure(figsize=(7.2, 4.2), layout="constrained"), io.BytesIO()
    ax = draw(ax=figure.add_subplot())
    labels = max(
        len(ax.get_yticklabels()) * (not ax.images),
        len(ax.texts),
        len(ax.lines) * bool(ax.get_legend()),
    )
    figure.set_figheight(max(4.2, 0.3 * labels))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The tables still show such names.
        figure.savefig(content, format="png", dpi=130)
    return {"alt": ax.get_title(loc="left"), "data": base64.b64encode(content.getvalue()).decode()}
