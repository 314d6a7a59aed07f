"""One member's answers, in the classes and the form that a policy was fitted on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import encoding
from .arrays import Array
from .errors import EnspruneError
from .outputs import PoolOutputs


def form_of(outputs: PoolOutputs) -> str:
    """The most that the members tell."""
    return next(filter(outputs.has, ("scores", "probabilities", "confidences", "labels")))


def in_classes(answer: PoolOutputs, classes: Array, reads: str) -> PoolOutputs:
    """Outputs for new rows may list other classes. A label that the policy lacks is no answer."""
    serves = {"confidences": ("confidences", "probabilities")}.get(reads, (reads,))
    if answer.classes is None or not any(map(answer.has, serves)):
        raise EnspruneError(f"The policy was fitted on the members' {reads}. Give those again.")
    given, known = answer.classes.tolist(), classes.tolist()
    if (
        given == list(range(len(known)))
        and not answer.has("y")
        and form_of(answer) == "probabilities"
    ):
        given = given if set(given) == set(known) else known  # Columns that nothing named.
    is_soft = reads == "probabilities"
    if (is_soft and set(given) != set(known)) or (reads == "scores" and given != known):
        raise EnspruneError(f"The policy has the classes {known[:20]}, and these {given[:20]}.")
    if reads == "scores":
        return answer
    position = {label: place for place, label in enumerate(known)}
    if given and not position.keys() & set(given):
        raise EnspruneError(f"The labels {given[:10]} are not among the classes {known[:10]}.")
    codes = np.array([*(position.get(label, len(known)) for label in given), len(known)])
    return PoolOutputs(
        classes=classes,
        labels=codes[answer.labels],
        probabilities=answer.probabilities[..., codes[:-1].argsort()] if is_soft else None,
        confidences=None if reads == "labels" else answer.confidences,
    )


def as_answer(given: Any, name: str, classes: Array, reads: str) -> PoolOutputs:
    """From what a live member returned for one row."""
    known: list[Any] = classes.tolist()
    confidence: Any = None
    shares: Any = None
    if isinstance(given, Mapping) or set(getattr(given, "keys", set)()) == set(known):
        _check_known(list(given.keys()), name, known)
        given = np.array([given.get(label, 0.0) for label in known])
    if _is_label_and_confidence(given, known):
        given, confidence = given[0], encoding.as_numbers(given[1], f"confidence of {name}")
    elif np.ndim(given) or reads == "scores":
        shares = encoding.as_numbers(np.ravel(given), f"answer of {name}")
        if reads == "scores":
            return PoolOutputs(classes=classes, scores=shares[None, None])
        if len(shares) != len(known):
            raise EnspruneError(f"{name} must give one probability for each of {known[:20]}.")
        encoding.check_probabilities(shares[None, None], [name])
        given, confidence = known[shares.argmax()], shares.max()
    _check_known([given] * (given is not None), name, known)
    label = len(known) if given is None else known.index(given)
    if confidence is None and given is not None and reads != "labels":
        raise EnspruneError(f"The policy was fitted on {reads}, and {name} gave only a label.")
    confidence = 1 / len(known) if confidence is None else float(confidence)
    if shares is None and reads == "probabilities" and not 0.98 / len(known) <= confidence <= 1:
        raise EnspruneError(
            f"The policy was fitted on probabilities, so the confidence of {name} must be that of "
            f"its most probable class, got {confidence:g}."
        )
    if shares is None:  # The other classes share the rest.
        shares = np.where(
            np.arange(len(known)) == label, confidence, (1 - confidence) / (len(known) - 1)
        )
    return PoolOutputs(
        classes=classes,
        labels=np.array([[label]]),
        confidences=np.array([[confidence]]),
        probabilities=shares[None, None] if reads == "probabilities" else None,
    )


def _is_label_and_confidence(given: Any, known: list[Any]) -> bool:
    """Two floats are two probabilities, unless the classes are floats and they do not sum to 1."""
    if not isinstance(given, tuple | list) or len(given) != 2:
        return False
    is_float = isinstance(given[0], float | np.floating)
    return not (is_float and len(known) == 2 and abs(sum(given) - 1) < 0.02)


def _check_known(labels: list[Any], name: str, known: list[Any]) -> None:
    if unknown := [label for label in labels if label not in known]:
        raise EnspruneError(
            f"{name} answered {unknown[0]!r}, which is not among the classes {known[:20]}. Return "
            "one of those, or None for no answer."
        )
