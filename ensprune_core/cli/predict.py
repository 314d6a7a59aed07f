"""ensprune predict"""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import options as o
from .console import library_output_on_stderr, notice, print_json


def predict(
    model: Annotated[
        Path, Argument(help="A saved model, selection or policy, or a library's file.")
    ],
    data: Annotated[str, Argument(help="The rows, or the members' predictions for a .json.")],
    drop: o.Drop = None,
    header: o.Header = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    day_first: o.DayFirst = None,
    zero_based: o.ZeroBased = None,
    codes: o.Codes = False,
    id_column: o.IdColumn = None,
    logits: o.Logits = False,
    task: Annotated[
        str | None,
        Option(metavar="TASK", help="classification or regression, if a selection lacks it."),
    ] = None,
    classes: Annotated[
        str | None,
        Option(metavar="LIST", help="The classes, with commas, if a selection lacks them."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    trust: o.Trust = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .csv, .parquet or .json file.")
    ] = None,
    json: o.Json = False,
) -> None:
    """Predict each row of a file, and print the predictions as CSV, with any id."""
    from ..io.blending import apply_policy, apply_selection
    from ..io.files import replacing
    from ..io.formats import open_source
    from ..io.kinds import PREDICTIONS
    from ..io.predicting import ModelFile, format_of, predictions_of, write_frames
    from ..io.reading import Reading
    from ..io.results import check_destination
    from ..io.spellings import value_of
    from ..io.storage import load
    from ..values import EnspruneError, Policy, Selection

    reading, source = Reading.among(locals()), None
    form = format_of(out) if out else "json" if json else "csv"
    check_destination(out, [PREDICTIONS], [model, data])
    # Nothing is printed until every row is predicted, so that an error leaves no partial result.
    with tempfile.TemporaryDirectory() as folder:
        with library_output_on_stderr(), replacing(out or Path(folder, "rows")) as scratch:
            if isinstance(loaded := load(model, trust=trust), Selection):
                listed: Any = classes and classes.split(",")
                if listed and listed == [str(value_of(label)) for label in listed]:
                    listed = list(map(value_of, listed))
                merged = apply_selection(loaded, data, logits, reading, task=task, classes=listed)
                frames: Iterable[Any] = [merged.frame(probabilities)]
            elif isinstance(loaded, Policy):
                frames = [apply_policy(loaded, data, reading).frame(probabilities)]
            elif logits or task or classes:
                raise EnspruneError(
                    "--logits, --task and --classes describe saved predictions. Leave them out "
                    "for a model."
                )
            else:
                opened = ModelFile.of(loaded, model)
                source = open_source(data, reading, opened.schema.names or ())
                frames = predictions_of(opened, source, data, probabilities)
            write_frames(frames, scratch, form)
        if source and source.notes:
            notice(" ".join(source.notes))
        if out is not None:
            notice(f"Wrote {out}.")
            if json:
                print_json({"out": str(out)})
            return
        with Path(folder, "rows").open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, sys.stdout)
