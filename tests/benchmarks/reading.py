"""Reading and predicting a clean CSV of numbers, against `pandas.read_csv`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import show
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import prune, save

#: Each runs in a process of its own, after a small file has warmed its imports.
WORK = {
    "pandas.read_csv": "pd.read_csv(path)",
    "read_table": "read_table(path)",
    "ensprune predict": "app(['predict', 'm.ens', path, '--out', 'p.csv'], standalone_mode=False)",
}
PROGRAM = """
import sys, time, pandas as pd
from ensprune_core import read_table
from ensprune_core.cli import app
def run(path):
    start = time.perf_counter()
    {}
    return time.perf_counter() - start
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000
run("small.csv")
before, seconds = peak(), run(sys.argv[1])
print(peak() - before, min(seconds, run(sys.argv[1]), run(sys.argv[1])))
"""

with tempfile.TemporaryDirectory() as folder:
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(270_000, 20)).round(6)).add_prefix("x")
    frame = X.assign(target=(X["x0"] + X["x1"] > 0).astype(int))
    forest = RandomForestClassifier(16, random_state=0).fit(X[:2000], frame["target"][:2000])
    save(prune(forest, X[:2000], selection=range(16)), Path(folder, "m.ens"))
    frame[:100].to_csv(Path(folder, "small.csv"), index=False)
    for copies in (1, 3):
        pd.concat([frame] * copies).to_csv(path := Path(folder, "rows.csv"), index=False)
        rows = []
        for name, work in WORK.items():
            command = [sys.executable, "-c", PROGRAM.format(work), path.name]
            printed = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
            megabytes, seconds = map(float, printed.split())
            rows.append({"work": name, "seconds": seconds, "more MB": megabytes})
        table = pd.DataFrame(rows)
        show(
            f"{path.stat().st_size / 1e6:.0f} MB",
            table.assign(ratio=table["seconds"] / table["seconds"][0]),
        )
