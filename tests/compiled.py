"""Compiling a header, and calling it."""

import ctypes
import re
import shutil
import subprocess
import uuid

import numpy as np
import pytest

STRICT = [
    "-Wall",
    "-Wextra",
    "-Wpedantic",
    "-Wconversion",
    "-Wshadow",
    "-Wdouble-promotion",
    "-Werror",
]
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")


def compiled(folder, header, command, source='#include "model.h"\n'):
    """The file that `command` makes from a source that includes the header."""
    (folder / "model.h").write_text(header, encoding="ascii")
    (folder / "main.c").write_text(source, encoding="utf-8")
    out = folder / uuid.uuid4().hex
    links = [] if "-c" in command else ["-lm"]
    done = subprocess.run([*command, "main.c", "-o", out, *links], cwd=folder, capture_output=True)
    assert not done.returncode, done.stderr.decode()
    return out


def object_bytes(folder, header):
    """All that `gcc -Os` puts in memory: code, tables, data and unwinding information."""
    out = compiled(folder, header, ["gcc", "-Os", "-c"])
    return int(subprocess.run(["size", out], capture_output=True, check=True).stdout.split()[9])


def predicted(folder, header, X, *flags):
    """The positions of the classes, or None, and the probabilities or values."""
    path = compiled(folder, header, ["gcc", "-std=c99", "-O2", "-shared", "-fPIC", *STRICT, *flags])
    dtype = np.float64 if "const double *x" in header else np.float32
    library, X = ctypes.CDLL(str(path)), np.ascontiguousarray(X, dtype)
    rows = [row.ctypes for row in X]
    if not (width := re.search(r"MODEL_N_(CLASSES|OUTPUTS) (\d+)", header)):
        library.model_predict.restype = ctypes.c_float
        return None, np.array(list(map(library.model_predict, rows)))
    out, classifies = np.empty((len(X), int(width[2])), np.float32), width[1] == "CLASSES"
    for row, own in zip(rows, out, strict=True):
        (library.model_predict_proba if classifies else library.model_predict)(row, own.ctypes)
    return np.array(list(map(library.model_predict, rows))) if classifies else None, out
