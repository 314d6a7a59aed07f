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
    model: Annotated[Path, Argument(help="A saved model or selection, or a library's model file.")],
    data: Annotated[str, Argument(help="The rows or, for a selection, the members' predictions.")],
    drop: o.Drop = None,
    header: o.Header = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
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
    from ..io.blending import apply_selection
    from ..io.categories import labels_of
    from ..io.files import replacing
    from ..io.inputs import ModelFile
    from ..io.kinds import PREDICTIONS
    from ..io.predicting import format_of, predictions_of, write_frames
    from ..io.prediction_tables import Roles
    from ..io.results import check_destination
    from ..io.sources import Dialect
    from ..io.storage import load
    from ..values import EnspruneError, Selection

    dialect = Dialect(header=header, sep=sep, decimal=decimal, encoding=encoding)
    form = format_of(out) if out else "json" if json else "csv"
    check_destination(out, [PREDICTIONS], [model, data])
    # Nothing is printed until every row is predicted, so that an error leaves no partial result.
    with tempfile.TemporaryDirectory() as folder:
        with library_output_on_stderr(), replacing(out or Path(folder, "rows")) as scratch:
            if isinstance(loaded := load(model, trust=trust), Selection):
                roles = Roles(id=id_column, drop=drop or [], dialect=dialect)
                listed = classes and labels_of(classes.split(","))
                merged = apply_selection(loaded, data, logits, roles, task=task, classes=listed)
                frames: Iterable[Any] = [merged.frame(probabilities)]
            elif logits or task or classes:
                raise EnspruneError(
                    "--logits, --task and --classes describe saved predictions. Leave them out "
                    "for a model."
                )
            else:
                opened = ModelFile.of(loaded, model)
                frames = predictions_of(opened, data, dialect, drop or [], id_column, probabilities)
            write_frames(frames, scratch, form)
        if out is not None:
            notice(f"Wrote {out}.")
            if json:
                print_json({"out": str(out)})
            return
        with Path(folder, "rows").open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, sys.stdout)
