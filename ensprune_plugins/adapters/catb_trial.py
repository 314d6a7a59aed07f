"""Trying a CatBoost file in a process of its own, as CatBoost crashes on many damaged ones.

That process runs this file as a script, so it imports nothing of ensprune.
"""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path


@functools.lru_cache(maxsize=2)
def survives(content: bytes, form: str) -> bool:
    """Whether CatBoost can open the file, write it out and predict with it."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(content)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", __file__, str(path), form]
        seconds = 60 + len(content) / 1e5
        try:
            trial = subprocess.run(command, capture_output=True, env=environment, timeout=seconds)
        except subprocess.TimeoutExpired:
            return False
    return trial.returncode == 0


def _try(path: str, form: str) -> None:
    import catboost
    import numpy as np

    model = catboost.CatBoost().load_model(path, format=form)
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        return  # It is refused later, with the reason.
    model.get_leaf_values()
    model.save_model(path, format="json")
    rng, shape = np.random.default_rng(0), (512, len(model.feature_names_))
    rows = (rng.normal(size=shape) * 10.0 ** rng.integers(-2, 6, shape)).astype(object)
    rows[:, model.get_cat_feature_indices()] = "0"
    model.predict(rows)
    model.calc_leaf_indexes(rows)


if __name__ == "__main__":
    _try(*sys.argv[1:])
