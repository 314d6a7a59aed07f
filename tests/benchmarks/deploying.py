"""The speed and the size of a deployed model, and its accuracy at equal bytes.

It needs gcc and, for the comparisons, emlearn, tl2cgen and lleaves with llvmlite<0.45.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import ctypes
import functools
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
from common import arguments, fastest, files, show
from compiled import compiled, object_bytes
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from trees import LARGE, measure, split

from ensprune_core import prune, read_table

NODES = 2000
LOOP = """#include "model.h"
int run(const {kind} *x, int n, int width) {{
    int i, total = 0;
    for (i = 0; i < n; i++) total += {call};
    return total;
}}
"""


def per_call(work, count=2000):
    return fastest(lambda: [work() for _ in range(count)]) / count


def in_c(folder, header, rows, kind, call, *flags):
    command = ["gcc", "-O2", "-shared", "-fPIC", *flags]
    run = ctypes.CDLL(str(compiled(folder, header, command, LOOP.format(kind=kind, call=call)))).run
    return fastest(lambda: run(rows.ctypes, *rows.shape))


def speed(path, folder):
    with np.errstate():  # It would make numpy raise on every underflow.
        import emlearn

    X, X_test, y, _ = split(path, 0)
    X, rows = np.asarray(X), np.ascontiguousarray(np.tile(X_test, (4, 1)), np.float32)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    pools = {
        "forest": RandomForestClassifier(64, random_state=0),
        "LightGBM": lightgbm.LGBMClassifier(n_estimators=300, n_jobs=1, verbose=-1),
    }
    for name, pool in pools.items():
        small = prune(
            pool.fit(X, y), X, method="distil", max_nodes=NODES, format="c", random_state=0
        )
        session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString(), options)
        ours, theirs = small.predict, lambda rows, run=session.run: run(None, {"X": rows})
        row = {"model": name, "nodes": small.trees_.n_nodes}
        batch = [fastest(functools.partial(predict, rows)) for predict in (ours, theirs)]
        one = [per_call(functools.partial(predict, rows[:1])) for predict in (ours, theirs)]
        row |= {
            "batch: times faster": batch[1] / batch[0],
            "row: times as long": one[0] / one[1],
            "row, µs": one[0] * 1e6,
        }
        header = small.to_c(X)
        row["C, bytes a node"] = object_bytes(folder, header) / small.trees_.n_nodes
        if name == "forest":
            # emlearn's tables take 16-bit integers, so it gets the same trees over scaled rows.
            native, scale = small.export(), 30_000 / np.abs(rows).max(axis=0)
            for tree in (member.tree_ for member in native):
                tree.threshold[:] *= scale[tree.feature.clip(0)]
            tables = emlearn.convert(native, method="loadable").save(name="model")
            call, whole = (
                "eml_trees_predict(&model, x + i * width, width)",
                (rows * scale).astype("i2"),
            )
            rival = in_c(folder, tables, whole, "int16_t", call, f"-I{emlearn.includedir}")
            row["C: times faster"] = rival / in_c(
                folder, header, rows, "float", "model_predict(x + i * width)"
            )
        yield row
    frame = pd.DataFrame(X).add_prefix("x")
    frame = frame.assign(
        **{
            name: pd.qcut(frame[name], 8, list("abcdefgh")).cat.as_unordered()
            for name in ("x0", "x1", "x2")
        }
    )
    small = prune(
        pools["LightGBM"].fit(frame, y), frame, method="distil", max_nodes=NODES, random_state=0
    )
    times = [
        per_call(functools.partial(m.predict, frame[:1]), 200) for m in (small, small.export())
    ]
    yield {
        "model": "LightGBM, a frame with categories",
        "frame row: times faster": times[1] / times[0],
        "row, µs": times[0] * 1e6,
    }


def beside_compilers(path, folder):
    """A whole LightGBM of 500 trees, in microseconds a row."""
    import lleaves
    import tl2cgen
    import treelite

    X, rows, y, _ = split(path, 0)
    rows, options = np.ascontiguousarray(rows), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = lightgbm.LGBMClassifier(n_estimators=500, n_jobs=1, verbose=-1).fit(X, y)
    ours = prune(model, X, selection=range(500))
    model.booster_.save_model(text := str(folder / "model.txt"))
    (leaves := lleaves.Model(text)).compile()
    library = folder / "model.so"
    tl2cgen.export_lib(
        treelite.frontend.load_lightgbm_model(text), "gcc", library, {"parallel_comp": 4}
    )
    generated = tl2cgen.Predictor(library, nthread=1)
    session = onnxruntime.InferenceSession(ours.to_onnx(X).SerializeToString(), options)
    kind = "f8" if "double" in session.get_inputs()[0].type else "f4"
    runtimes = {
        "ensprune": ours.predict_proba,
        "lleaves": functools.partial(leaves.predict, n_jobs=1),
        "TL2cgen": lambda rows: generated.predict(tl2cgen.DMatrix(rows)),
        "onnxruntime": lambda rows: session.run(None, {"X": rows.astype(kind)}),
        "LightGBM": model.booster_.predict,
    }
    for name, predict in runtimes.items():
        one = fastest(lambda predict=predict: [predict(row[None]) for row in rows[:1000]]) / 1000
        batch = fastest(functools.partial(predict, rows)) / len(rows)
        yield {"runtime": name, "one row": 1e6 * one, "a batch": 1e6 * batch}


def through_a_pipeline(path, folder):
    """One row of 16 trees behind an imputer and a scaler, and the start of a process."""
    X, _, y, _ = split(path, 0)
    frame = pd.DataFrame(X).add_prefix("x")
    for name, rows in {"array": np.ascontiguousarray(X), "frame": frame}.items():
        steps = SimpleImputer(), StandardScaler(), RandomForestClassifier(16, max_depth=8)
        small, row = prune(make_pipeline(*steps).fit(rows, y), rows, selection=range(16)), rows[:1]
        works = {
            "ensprune": small.predict,
            "scikit-learn": small.export().predict,
            "np.asarray": np.asarray,
        }
        yield {"row": name} | {
            key: 1e6 * per_call(functools.partial(own, row), 100) for key, own in works.items()
        }
    (folder / "small.py").write_text(small.to_python(frame))
    for code in ("import numpy", f"import small; small.predict({X[:1].tolist()})"):
        start = functools.partial(subprocess.check_call, [sys.executable, "-c", code], cwd=folder)
        yield {"row": code[:12], "ensprune": 1e6 * fastest(start)}


def rival(X, y, max_bytes, seed):
    """LightGBM on the true labels, with as many rounds as fit when it is written the same way."""
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.25, random_state=seed)
    width = 1 if (n_classes := len(np.unique(y))) == 2 else n_classes

    def candidate(leaves, rate):
        rounds = (max_bytes - 600) // (width * (7 * leaves - 1 + (width > 1)))
        settings = {"reg_lambda": 1, "n_jobs": 1, "verbose": -1}
        return lightgbm.LGBMClassifier(
            num_leaves=leaves, n_estimators=max(1, rounds), learning_rate=rate, **settings
        )

    candidates = itertools.starmap(candidate, itertools.product((4, 8, 16, 48), (0.1, 0.3, 0.6)))
    return max(candidates, key=lambda m: m.fit(X_fit, y_fit).score(X_held, y_held)).fit(X, y)


def at_equal_bytes(path, seed, max_bytes):
    X, X_test, y, y_test = split(path, seed)
    full = RandomForestClassifier(256, random_state=seed).fit(X, y)
    options = {"max_bytes": max_bytes, "format": "c", "random_state": seed}
    models = {
        "full": full,
        "first k": prune(full, X, method="early-stopping", size=1),
        "rival": rival(X, y, max_bytes, seed),
        "auto": prune(full, X, **options),
    }
    per_tree = len(models["first k"].trees_.members[0][0].values) * (3.5 + len(full.classes_) / 2)
    models["first k"] = prune(
        full, X, method="early-stopping", size=max(1, int(max_bytes / per_tree))
    )
    used = models["auto"].selection_.details["bytes"] / max_bytes
    return [
        {"model": name, "score": model.score(X_test, y_test), "used": used}
        for name, model in models.items()
    ]


if __name__ == "__main__":
    given = arguments(__doc__, repeats=8, jobs=1, only="speed,accuracy", max_bytes=16_000)
    if "speed" in given.only:
        with tempfile.TemporaryDirectory() as folder:
            for part in (speed, through_a_pipeline, beside_compilers):
                show(
                    part.__name__,
                    list(part(given.data / "classification/magic.csv.gz", Path(folder))),
                )
    if "accuracy" in given.only:
        large = [path for path in files(given.data) if len(read_table(path).y) > LARGE]
        protocol = functools.partial(at_equal_bytes, max_bytes=given.max_bytes)
        runs = measure(protocol, large, given.repeats, given.jobs)
        means = runs.pivot_table("score", "data", "model", sort=False)
        show(f"{given.max_bytes:,} bytes", means.reset_index())
        gain = means["auto"] - means["rival"]
        print(means.mean().round(4).to_dict(), f"gain {gain.mean():.4f} ± {gain.sem():.4f}")
        print(f"At least {runs['used'].min():.0%} of the bytes were used.")
