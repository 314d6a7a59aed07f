"""Trees that sketch any model, for a compressor to take thresholds and neighbours from."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..registry.matching import adapter_for
from ..trees.encoding import as_matrix, with_columns
from ..values import Array, EnspruneError, TreeEnsemble, take_rows

_TREES, _ROWS_A_TREE, _TRIED_ROWS = 64, 2000, 500
_BITS = 20
#: With more distinct values than this and than half the rows, a column holds no categories.
_FEW_CATEGORIES = 50


def categories_read(X: Any, predict: Callable[[Any], Array]) -> dict[int, list[Any]]:
    """The values of each column that holds no numbers, or none if the model ignores it."""
    import pandas as pd

    if hasattr(X, "tocsr"):
        return {}
    frame, some = pd.DataFrame(X).infer_objects(), take_rows(X, slice(_TRIED_ROWS))
    columns = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    before, found = predict(some) if columns else np.empty(0), {}
    for j in columns:
        column, order = frame.iloc[:, j].dropna(), np.arange(len(some))
        after = predict(with_cells(some, order, {j: np.roll(order, len(order) // 2 + 1)}))
        column = column[:0] if np.allclose(before, after, rtol=1e-9, atol=0) else column
        has_lists = not column.map(pd.api.types.is_hashable).astype(bool).all()
        if has_lists or column.nunique() > max(_FEW_CATEGORIES, len(frame) / 2):
            raise EnspruneError(
                f"The model reads the column {frame.columns[j]!r}, which holds free text, lists or "
                "times. New trees split only on numbers and categories. Convert it in a pipeline "
                "step in front of the ensemble, or drop members with size."
            )
        found[j] = column.unique().tolist()
    return found


def with_cells(X: Any, rows: Array, others: dict[int, Array]) -> Any:
    """Some rows of `X`, in which the columns `others` come from other rows. Types stay."""
    made = take_rows(X, rows)
    if not hasattr(X, "iloc"):
        return with_columns(made, {j: X[own, j] for j, own in others.items()})
    return with_columns(
        made, {j: X.iloc[:, j].take(own).set_axis(made.index) for j, own in others.items()}
    )


def of_real_cells(trees: TreeEnsemble, X: Any, matrix: Any) -> Any:
    """Rows that any member takes: each number of `matrix` becomes the nearest cell of `X`."""
    if hasattr(X, "tocsr"):
        return matrix.astype(X.dtype)
    sources = {}
    for j, real in enumerate(as_matrix(trees, X, np.arange(X.shape[1])).T):
        values, rows = np.unique(real, return_index=True)  # A missing value sorts last.
        sources[j] = rows[((values[1:] + values[:-1]) / 2).searchsorted(matrix[:, j])]
        sources[j][np.isnan(matrix[:, j])] = rows[-1]
    return with_cells(X, sources[0], sources)


def sketch(form: TreeEnsemble, X: Any, scores: Array, seed: int) -> TreeEnsemble:
    """A random forest of the model's scores, as a sum of trees with the features of `form`."""
    from sklearn.ensemble import RandomForestRegressor

    if not hasattr(X, "tocsr"):
        X = as_matrix(form, X, np.arange(form.n_features)).clip(-1e38, 1e38)
    forest = RandomForestRegressor(
        _TREES, max_features="sqrt", max_samples=min(len(scores), _ROWS_A_TREE), random_state=seed
    )
    # A model that sums on several threads varies in its last digits, which would decide ties.
    step = 2.0 ** (np.frexp(np.ptp(scores))[1] - _BITS)
    scores = (scores / step).round() * step
    forest.fit(X, scores[:, 0] if scores.shape[1] == 1 else scores)
    members, codes = [], np.arange(max((len(own or ()) for own in form.categories), default=0))
    for tree in adapter_for(forest).to_trees(forest) or ():
        on_codes = np.flatnonzero(np.isin(tree.feature, form.categorical_features or ()))
        sets = {int(node): np.flatnonzero(codes <= tree.threshold[node]) for node in on_codes}
        members.append([attrs.evolve(tree, values=tree.values / _TREES, categories=sets)])
    return attrs.evolve(form, members=members, intercept=np.zeros(scores.shape[1]))
