"""ARFF, and KEEL's dialect of it. What liac-arff does not know is rewritten before it reads."""

import re

import pandas as pd

from ..values import EnspruneError, warn
from .sources import Source, tidy
from .text_files import TextFile

_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)[ \t]*(.*?)[ \t]*$")
_JAVA_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMM": "%b",
    "MM": "%m",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "Z": "%z",
    "'": "",
}


def open_arff(file: TextFile) -> Source:
    import arff

    with file.open() as stream:
        text = stream.read().replace("<null>", "?")
    text = re.sub(rf"({_QUOTED})|(?<!\S)%.*", lambda found: found[1] or "", text)
    text, n_weights = re.subn(r"(?m),[ \t]*\{[\d.eE+-]+\}[ \t]*$", "", text)
    if n_weights:
        warn(f"{n_weights} rows have weights, which are not used. In Python, pass sample_weight.")
    roles = dict(re.findall(r"(?m)^\s*@((?i:in|out))(?i:puts?)\s+(.+?)\s*$", text))
    roles = {
        role.lower(): [tidy(name) for name in names.split(",")] for role, names in roles.items()
    }
    text, dates = re.sub(r"(?im)^[ \t]*@(in|out)puts?\s.*$", "", text), {}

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
        form = re.sub("|".join(_JAVA_FIELDS), lambda field: _JAVA_FIELDS[field[0]], java)
        frame[name] = pd.to_datetime(frame[name], format=form or "ISO8601")
    if "in" in roles and "out" in roles:
        frame = frame[[name for name in frame if name in roles["in"] + roles["out"]]]
    return Source(frame, target=roles["out"][0] if "out" in roles else None)
