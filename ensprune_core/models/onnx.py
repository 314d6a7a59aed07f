"""ONNX export, checked against onnxruntime."""

from typing import Any

import numpy as np

from ..values import EnspruneError, take_rows
from .pruned import PrunedEnsemble

_CHECKED_ROWS = 2000


def checked_onnx(ensemble: PrunedEnsemble, X: Any) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise EnspruneError("ONNX export needs the extra: pip install '.[onnx]'.") from error
    X = take_rows(X, slice(_CHECKED_ROWS))
    X = X.toarray() if hasattr(X, "toarray") else X
    graph = ensemble.pool.adapter.to_onnx(ensemble.export(), X)
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    inputs = session.get_inputs()
    columns = [X] if len(inputs) == 1 else [X.iloc[:, [i]] for i in range(len(inputs))]
    feed = {
        spec.name: np.asarray(part, dtype=object if "string" in spec.type else np.float32)
        for spec, part in zip(inputs, columns, strict=True)
    }
    theirs = session.run(None, feed)[-1]
    ours = ensemble.predict(ensemble.pool.transform(X))
    if isinstance(theirs, list):  # One dictionary per row, by class.
        theirs = np.array([list(row.values()) for row in theirs])
    differs = np.ones(1, dtype=bool)
    if theirs.size == ours.size:
        errors = np.abs(theirs.reshape(ours.shape) - ours).reshape(len(ours), -1).max(axis=1)
        differs = errors > 1e-4 * np.abs(ours).max()
    # ONNX compares in 32 bits, so a row that sits on a threshold may take the other branch.
    if differs.mean() > 0.01:
        raise EnspruneError(
            f"The ONNX graph predicts differently from the model on {differs.mean():.0%} of these "
            "rows, so the converter does not fully support it. Use export() or save() instead."
        )
    return graph
