"""ARFF, and KEEL's dialect of it. What liac-arff does not know is taken out before it reads."""

import re

import numpy as np
import pandas as pd

from ..values import EnspruneError
from .reading import Reading
from .sources import DataFile, Source
from .spellings import tidy

_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)[ \t]*(.*?)[ \t]*$")
_ROLE = re.compile(r"(?im)^[ \t]*@(in|out)puts?\s(.*)")
_WEIGHT = r",[ \t]*\{[ \t]*([\d.eE+-]+)[ \t]*\}[ \t]*$"
#: The fields of a date as Java writes them, and as Python does.
_JAVA = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "'": ""}
_JAVA |= {"HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "Z": "%z"}


def open_arff(file: DataFile, encoding: str, reading: Reading) -> Source:
    import arff

    with file.text(encoding) as stream:
        text = stream.read().replace("<null>", "?")
    text = re.sub(rf"({_QUOTED})|(?<!\S)%.*", lambda found: found[1] or "", text)
    rows = filter(str.strip, re.split(r"(?im)^[ \t]*@data\b", text)[-1].split("\n"))
    weights = np.array([float(w[1]) if (w := re.search(_WEIGHT, row)) else 1 for row in rows])
    roles = {role.lower(): list(map(tidy, own.split(","))) for role, own in _ROLE.findall(text)}
    text, dates = _ROLE.sub("", re.sub(f"(?m){_WEIGHT}", "", text)), {}

    def attribute(found: re.Match[str]) -> str:
        name, kind = found.groups()
        if re.match(r"(?i)real|integer|numeric", kind):
            kind = "real"
        elif kind.lower().startswith("date"):
            dates[tidy(name.strip("'\""))], kind = kind[4:].strip().strip("'\""), "string"
        return f"@attribute {name} {kind}"

    text = re.sub(r"(?im)^[ \t]*@relation\b.*", "@relation rows", _ATTRIBUTE.sub(attribute, text))
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        raise EnspruneError(f"{error} Fix that line.") from error
    kinds = {tidy(name): kind for name, kind in content["attributes"]}
    frame = pd.DataFrame(content["data"], columns=list(kinds), dtype=object)
    frame = frame.astype({name: float for name, kind in kinds.items() if kind == "REAL"})
    for name, java in dates.items():
        form = re.sub("|".join(_JAVA), lambda field: _JAVA[field[0]], java)
        frame[name] = pd.to_datetime(frame[name], format=form or "ISO8601")
    if "in" in roles and "out" in roles:
        frame = frame[[name for name in frame if name in roles["in"] + roles["out"]]]
    return Source(
        head=frame,
        reading=reading,
        file=file,
        target=roles["out"][0] if "out" in roles else None,
        weights=weights if (weights != 1).any() else None,
    )
