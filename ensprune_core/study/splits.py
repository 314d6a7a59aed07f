"""Which rows train the pool, which select and which test, in each fold of a study."""

import copy
import itertools
import numbers
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn import model_selection

from ..data.folds import fold_numbers
from ..registry.parsing import parse
from ..values import Array, EnspruneError, split_rows
from ..values.errors import suggest
from ..values.randomness import stream
from .datasets import StudyData
from .rivals import PREFIX

#: The positions of the training, the selection and the test rows.
Split = tuple[Array, Array, Array]
#: Where only the test rows are given, this part of the others selects, as two folds of five do.
SELECTING = 0.4
MOST_SPLITS = 1000
_ROLES = (("train", "training"), ("validation", "valid", "val", "dev"), ("test",))


def as_folds(given: Any) -> Any:
    """A number, a splitter, a column's name or a list of splits, or those by data set."""
    if isinstance(given, Mapping):
        return {name: as_folds(own) for name, own in given.items()}
    if isinstance(given, str):
        if given.startswith(PREFIX):
            return _splitter(given.removeprefix(PREFIX))
        return as_folds(int(given)) if given.isdecimal() else given
    if isinstance(given, numbers.Integral) and int(given) >= 2:
        return int(given)
    if hasattr(given, "split"):
        return given
    splits = list(given) if isinstance(given, Iterable) else []
    if not splits or not all(
        isinstance(own, tuple | list) and len(own) in (2, 3) for own in splits
    ):
        raise EnspruneError(
            "folds must be an int >= 2, a splitter, the name of a column, or a list of (train, "
            f"test) or (train, validation, test) row positions, got {reprlib.repr(given)}."
        )
    return [tuple(map(np.asarray, own)) for own in splits]


def _splitter(name_string: str) -> Any:
    call = parse(name_string)
    known = {
        name: cls for name, cls in vars(model_selection).items() if hasattr(cls, "get_n_splits")
    }
    if call.name not in known:
        raise EnspruneError(
            f"scikit-learn has no splitter '{call.name}'.{suggest(call.name, known)}"
        )
    try:
        return known[call.name](**call.arguments)
    except (TypeError, ValueError) as error:
        raise EnspruneError(f"Cannot build '{name_string}': {error}") from error


def splits_of(data: StudyData, folds: Any, seed: int, repeat: int) -> list[Split]:
    """Saved predictions need no training, so all their rows but the test rows select."""
    rng, strata = stream(seed, "folds", repeat), data.rows.strata(data.task)
    if isinstance(folds, int):
        given = _in_turn(data, folds, strata, rng)
    elif isinstance(folds, str):
        given = [_by_role(data, folds)]
    else:
        given = folds if isinstance(folds, list) else _from_splitter(data, folds, rng)
    units = np.arange(len(strata)) if data.groups is None else data.groups
    splits = []
    for parts in given:
        training, *selection, test = _checked(data, parts)
        known = np.unique(np.concatenate([training, *selection]))
        if data.is_saved:
            splits.append((known[:0], known, test))
            continue
        if not selection and isinstance(folds, model_selection.TimeSeriesSplit):
            selection = [known[round((1 - SELECTING) * len(known)) :]]
        elif not selection:
            groups = None if data.groups is None else data.groups[known]
            selection = [known[split_rows(SELECTING, strata[known], copy.deepcopy(rng), groups)[1]]]
        # A class too rare to reach the training rows is learned from its selection rows.
        (selects,) = selection
        unlearned = selects[~np.isin(strata[selects], strata[np.setdiff1d(known, selects)])]
        selects = selects[~np.isin(units[selects], units[unlearned])]
        splits.append((np.setdiff1d(known, selects), selects, test))
    return splits


def describe_test_sets(splits: Mapping[tuple[int, int], Split]) -> dict[str, Any]:
    """From the splits by repeat and fold, as plain data.

    That is a fold's `n_rows` to test on, their `ratio` to its other rows, and in `repeated` each
    "repeat/fold" that has the test rows of an earlier one, with that one.
    """
    firsts: dict[bytes, str] = {}
    places = {f"{repeat}/{fold}": test for (repeat, fold), (*_, test) in splits.items()}
    alike = {place: firsts.setdefault(test.tobytes(), place) for place, test in places.items()}
    *others, n_rows = np.mean([list(map(len, split)) for split in splits.values()], axis=0).tolist()
    repeated = {place: first for place, first in alike.items() if place != first}
    return {"n_rows": n_rows, "ratio": n_rows / sum(others), "repeated": repeated}


def _in_turn(
    data: StudyData, folds: int, strata: Array, rng: np.random.Generator
) -> list[tuple[Array, ...]]:
    """Each stratified fold tests in turn, the next third of them select, and the others train."""
    for unit, least in (("rows", 2 * folds), ("groups", max(4, folds))):
        if (count := data.summary.get(unit, least)) < least:
            raise EnspruneError(f"{data.name} has {count} {unit}, too few for {folds} folds.")
    if (groups := data.groups) is None:
        numbers = fold_numbers(strata, folds, rng)
    else:
        counts = np.zeros((groups.max() + 1, strata.max() + 1), dtype=int)
        np.add.at(counts, (groups, strata), 1)
        numbers = fold_numbers(counts.argmax(axis=1), folds, rng)[groups]
    splits = []
    for number in range(folds):
        turn = (numbers - number) % folds
        parts = turn > folds // 3, (turn > 0) & (turn <= folds // 3), turn == 0
        splits.append(tuple(np.flatnonzero(part) for part in parts if part.any()))
    return splits


def _by_role(data: StudyData, column: str) -> tuple[Array, ...]:
    roles = np.char.lower(np.char.strip(np.asarray(data.roles, dtype=str)))
    parts = [np.flatnonzero(np.isin(roles, names)) for names in _ROLES]
    if sum(map(len, parts)) < len(roles) or not len(parts[-1]) or len(parts[-1]) == len(roles):
        raise EnspruneError(
            f"The column '{column}' of {data.name} must say train, validation or test in each row, "
            f"with test in some but not all. It has {np.unique(roles).tolist()[:10]}."
        )
    if not (len(parts[0]) or data.is_saved):
        raise EnspruneError(f"The column '{column}' of {data.name} needs some rows that say train.")
    return tuple(filter(len, parts))


def _from_splitter(data: StudyData, splitter: Any, rng: np.random.Generator) -> list[Any]:
    """One that shuffles without a seed of its own gets the study's."""
    splitter, rows = copy.deepcopy(splitter), data.rows
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = int(rng.integers(2**31))
    try:
        splits = list(
            itertools.islice(splitter.split(rows.X, rows.y, rows.groups), MOST_SPLITS + 1)
        )
    except ValueError as error:
        raise EnspruneError(
            f"{type(splitter).__name__} cannot split {data.name}: {error}"
        ) from error
    if not 0 < len(splits) <= MOST_SPLITS:
        raise EnspruneError(
            f"A study trains its pools for each split, and takes 1 to {MOST_SPLITS:,}. Give "
            f"{data.name} another splitter than {type(splitter).__name__}."
        )
    return splits


def _checked(data: StudyData, parts: tuple[Array, ...]) -> list[Array]:
    """Each part's sorted positions. No row or group may serve two ends."""
    every = np.arange(len(data.rows))
    try:
        found = [np.unique(every[part]) for part in parts]
    except IndexError as error:
        raise EnspruneError(f"The folds are not rows of {data.name}: {error}.") from None
    if not all(map(len, found)):
        raise EnspruneError(f"A part of a fold of {data.name} has no rows. Leave it out.")
    for unit, codes in (("row", every), ("group", data.groups)):
        own: Any = (
            [] if codes is None else np.concatenate([np.unique(codes[rows]) for rows in found])
        )
        if len(np.unique(own)) < len(own):
            raise EnspruneError(
                f"A {unit} of {data.name} is in two of a fold's training, validation and test "
                "rows, which would leak. Keep them apart, as a splitter such as GroupKFold does."
            )
    return found
