"""ensprune predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as o


def predict(
    model: Annotated[Path, Argument(help="A model that `prune --out` or `save` wrote.")],
    data: Annotated[
        str, Argument(help="The rows. Columns that the model does not use are ignored.")
    ],
    drop: o.Drop = None,
    header: o.Header = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    trust: o.Trust = False,
) -> None:
    """Print a saved model's predictions as CSV."""
    from ..io.files import as_csv
    from ..io.formats import read_source
    from ..io.inputs import predictions_of

    frame = predictions_of(model, read_source(data, header), drop or [], probabilities, trust)
    print(as_csv(frame), end="")
