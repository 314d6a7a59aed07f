"""ensprune predict"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as o
from .console import library_output_on_stderr, notice, print_json


def predict(
    model: Annotated[Path, Argument(help="A saved model, or a library's own model file.")],
    data: Annotated[
        str, Argument(help="The rows. Columns that the model does not use are ignored.")
    ],
    drop: o.Drop = None,
    header: o.Header = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    id_column: Annotated[
        str | None, Option("--id", metavar="COL", help="A column to copy into the output.")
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
    """Predict each row of a file, and print the predictions as CSV."""
    from ..io.files import replacing
    from ..io.inputs import ModelFile
    from ..io.predicting import format_of, predictions_of, write_frames
    from ..io.results import check_destinations
    from ..io.sources import Dialect

    dialect = Dialect(header=header, sep=sep, decimal=decimal, encoding=encoding)
    form = format_of(out) if out else "json" if json else "csv"
    check_destinations([out], sources=[model, data])
    # Nothing is printed until every row is predicted, so that an error leaves no partial result.
    with tempfile.TemporaryDirectory() as folder:
        with library_output_on_stderr(), replacing(out or Path(folder, "rows")) as scratch:
            opened = ModelFile.at(model, trust)
            frames = predictions_of(opened, data, dialect, drop or [], id_column, probabilities)
            write_frames(frames, scratch, form)
        if out is not None:
            notice(f"Wrote {out}.")
            if json:
                print_json({"out": str(out)})
            return
        with Path(folder, "rows").open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, sys.stdout)
