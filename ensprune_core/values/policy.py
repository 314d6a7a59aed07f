"""Which members to ask, row by row."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from .answers import as_answer, in_classes
from .arrays import Array, shares
from .errors import EnspruneError
from .outputs import PoolOutputs, check_outputs
from .rules import as_rules
from .stage import Stage, class_scores, leads_of
from .stored import Stored

#: From a member and some row numbers, that member's outputs for those rows.
Ask = Callable[[int, Array], PoolOutputs]


@attrs.frozen(kw_only=True, eq=False, repr=False, getstate_setstate=False)
class Policy(Stored):
    """Stages that each row passes until one is sure of its class. `print` shows them as rules.

    `fit_policy` returns one, and `route` keeps one as `policy_`. `save` writes it as JSON.

    Parameters
    ----------
    stages : sequence of Stage
        In order. The last one stops every row.
    classes : ndarray of shape (n_classes,)
        The class labels.
    names : sequence of str
        The name of each member of the pool.
    costs : ndarray of shape (n_members,)
        What it costs to ask each.
    reads : "labels", "confidences", "probabilities" or "scores"
        What the members gave when it was fitted, and must give again.
    threshold : float, default=None
        The probability above which the second of two classes is predicted, if not 0.5.
    prefixes : sequence of int, default=()
        If given, member i is the whole model with just its first `prefixes[i]` members.
    stopped : ndarray of shape (n_stages,), default=None
        The fraction of the rows that it was fitted on that stop at each stage.
    baselines : dict of str to Stage, default={}
        What it was compared with: the "best_single" member and the best "fixed" subset.
    dynamic : object, default=None
        For dynamic selection, what chooses among the members of the one stage by a row's features.
        Such a policy works and is saved only within its model.
    file_form : dict, default={}
        That of the `PoolOutputs` that it was fitted on.
    details : dict, default={}
        How it came about, as plain data for people to read. No result depends on it.

    Examples
    --------
    >>> from ensprune_core import PoolOutputs, fit_policy
    >>> y, unsure = [0, 1] * 50, [True] * 20 + [False] * 80
    >>> small = [1 - label if doubt else label for label, doubt in zip(y, unsure)]
    >>> confidences = [[0.6 if doubt else 0.9 for doubt in unsure], [0.9] * 100]
    >>> outputs = PoolOutputs.from_labels([small, y], y, confidences=confidences, costs=[1, 10])
    >>> policy = fit_policy(outputs, max_cost=4)
    >>> float(policy.cost(outputs).mean()), policy.predict(outputs).tolist() == y
    (3.0, True)
    """

    stages: Sequence[Stage]
    classes: Array = attrs.field(converter=np.asarray)
    names: Sequence[str]
    costs: Array = attrs.field(converter=np.asarray)
    reads: str
    threshold: float | None = None
    prefixes: Sequence[int] = ()
    stopped: Array | None = attrs.field(
        default=None, converter=attrs.converters.optional(np.asarray)
    )
    baselines: Mapping[str, Stage] = attrs.Factory(dict)
    dynamic: Any = None
    file_form: Mapping[str, Any] = attrs.Factory(dict)
    details: dict[str, Any] = attrs.Factory(dict)

    def __attrs_post_init__(self) -> None:
        if why := _why_malformed(self):
            raise EnspruneError(f"This is no policy: {why}.")

    @property
    def members(self) -> list[int]:
        """The positions of the members that it may ask, in the order in which it does."""
        return list(dict.fromkeys(member for stage in self.stages for member in stage.members))

    @property
    def stage_costs(self) -> Array:
        """What a row costs that stops at each stage. The last is the worst case."""
        asked, costs = np.zeros(len(self.costs), bool), []
        for stage in self.stages:
            asked[stage.members] = True
            costs.append(self.costs[asked].sum())
        return np.array(costs, dtype=float)

    def predict(self, outputs: PoolOutputs) -> Array:
        """Predict the class of each row from saved predictions.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted for new rows. It needs no `y`. Members with names are
            matched by those, and only the ones that the policy asks must be there.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes`.
        """
        return labels_of(self, self.predict_proba(outputs))

    def predict_proba(self, outputs: PoolOutputs) -> Array:
        """Predict class probabilities from saved predictions.

        Parameters
        ----------
        outputs : PoolOutputs
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes`.
        """
        return probabilities_of(self, *on_outputs(self, outputs))

    def cost(self, outputs: PoolOutputs) -> Array:
        """Tell what each row would have cost.

        Parameters
        ----------
        outputs : PoolOutputs
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The sum of the costs of the members that were asked.
        """
        return np.asarray(self.stage_costs[on_outputs(self, outputs)[1]])

    def run(self, ask: Callable[[str], Any]) -> Any:
        """Classify one row by asking live members, each at most once and only if it is needed.

        Parameters
        ----------
        ask : callable
            Takes a member's name. It returns a label, a tuple of a label and its confidence, or
            probabilities: an array in the order of `classes`, or a dict. None is no answer.

        Returns
        -------
        label
            One of `classes`.
        """

        def answer(member: int, _: Array) -> PoolOutputs:
            return as_answer(ask(name := self.names[member]), name, self.classes, self.reads)

        return labels_of(self, probabilities_of(self, *walk(self, answer, 1))).tolist()[0]

    def __str__(self) -> str:
        if self.dynamic is not None:
            router, count = self.dynamic.router, len(self.members)
            return f"Of {count} members, ask those that '{router}' picks by the row's neighbours."
        return as_rules(self.stages, self.names, self.classes, self.stage_costs, self.stopped)

    def __repr__(self) -> str:
        return (
            f"Policy({len(self.stages)} stages, {len(self.members)} of {len(self.names)} members)"
        )


def walk(policy: Policy, ask: Ask, n_rows: int) -> tuple[Array, Array]:
    """Each row's scores at the stage where it stops, and that stage."""
    check_stands_alone(policy)
    n_classes, rows = len(policy.classes), np.arange(n_rows)
    final, stopped = np.empty((n_rows, n_classes)), np.empty(n_rows, int)
    answers: dict[int, PoolOutputs] = {}
    for place, stage in enumerate(policy.stages):
        for member in stage.members:
            if member not in answers:
                answers[member] = ask(member, rows)
        scores = class_scores(stage, [answers[member] for member in stage.members], n_classes)
        final[rows], stopped[rows] = scores, place
        if stage.thresholds is None:
            break
        labels, leads = leads_of(scores)
        if not (goes_on := leads < stage.thresholds[labels]).any():
            break
        rows, answers = rows[goes_on], {key: own.rows(goes_on) for key, own in answers.items()}
    return final, stopped


def check_stands_alone(policy: Policy) -> None:
    if policy.dynamic is not None:
        raise EnspruneError("This policy chooses by a row's features. Use or save its whole model.")


def on_outputs(policy: Policy, outputs: PoolOutputs) -> tuple[Array, Array]:
    """`walk` through saved predictions."""
    check_outputs(outputs)
    asked, positions = [policy.names[m] for m in policy.members], map(str, range(len(policy.names)))
    by_name = set(asked) <= set(outputs.names) or list(policy.names) != list(positions)
    names = list(outputs.names if outputs.has("names") and by_name else policy.names)
    if not set(asked) <= set(names) or len(names) != outputs.n_members:
        raise EnspruneError(
            f"The policy asks {asked[:10]} of {len(policy.names)} members, and these are the "
            f"outputs of {list(outputs.names)[:10]}. Give those by name, or all in their order."
        )
    taken = {m: outputs.take([names.index(policy.names[m])]) for m in policy.members}
    own = {m: in_classes(answer, policy.classes, policy.reads) for m, answer in taken.items()}
    return walk(policy, lambda member, rows: own[member].rows(rows), outputs.n_rows)


def probabilities_of(policy: Policy, scores: Array, stopped: Array) -> Array:
    """From what `walk` returns."""
    scales = np.array([stage.scale or 0.0 for stage in policy.stages])[stopped, None]
    odds = 0 if policy.threshold is None else np.log([1 - policy.threshold, policy.threshold])
    found = scales * scores + odds
    found -= found.max(axis=1, keepdims=True)
    found = np.exp(found, out=found)
    found /= (found @ np.ones(found.shape[1]))[:, None]
    for place, stage in enumerate(policy.stages):
        if stage.scale is None:
            rows = stopped == place
            found[rows] = shares(scores[rows] - (0 if stage.offsets is None else stage.offsets))
    return np.asarray(found)


def labels_of(policy: Policy, probabilities: Array) -> Array:
    if policy.threshold is None:
        return np.asarray(policy.classes[probabilities.argmax(axis=1)])
    return np.asarray(policy.classes[(probabilities[:, 1] > policy.threshold).astype(int)])


def _why_malformed(policy: Policy) -> str | None:
    stages, width, size = policy.stages, len(policy.classes), len(policy.names)
    if not stages or not all(isinstance(stage, Stage) for stage in stages):
        return "it needs a list of one or more of Stage"
    if [stage.thresholds is None for stage in stages] != [False] * (len(stages) - 1) + [True]:
        return "every stage needs thresholds, but for the last, which has none"
    if policy.costs.shape != (size,) or width < 2:
        return "it needs two classes, and a cost for each name"
    if not policy.file_form.keys() <= {"columns", "headings", "logits"}:
        return "its file_form may only hold columns, headings and logits"
    for stage in (*stages, *policy.baselines.values()):
        count, tables = len(stage.members), stage.votes or ()
        if not count or len(set(stage.members) & set(range(size))) < count:
            return f"a stage must name distinct members of the {size}"
        if any(a is not None and a.shape != (width,) for a in (stage.thresholds, stage.offsets)):
            return "a stage's thresholds and offsets need one number for each class"
        if any(own is not None and len(own) != count for own in (stage.weights, stage.votes)):
            return "a stage needs weights or votes for each of its members"
        if any(table.shape != (width, len(known)) for known, table in tables):
            return "a table of votes needs a row for each class, and a column for each confidence"
    return None
