"""Early exit from an ensemble, with a bound on the fraction of labels that it changes.

The thresholds are a router's scales times one multiplier. Each row has a critical multiplier, above
which it keeps its label. On n unseen rows, take a multiplier above all but k of those. The chance
that it changes more than a fraction p of new rows is at most P(Binomial(n, p) <= k), on any data.
"""

import math

import attrs
import numpy as np

from ..models.pool import predictions_match
from ..models.routed import RoutedPool
from ..models.rows import SelectionData
from ..selection.costs import ROUNDING, Costs
from ..selection.options import FULL
from ..values import Array, EnspruneError, Policy, shares
from ..values.policy import labels_of, probabilities_of
from ..values.randomness import stream
from ..values.stage import leads_of
from .request import Request
from .stages import exact_policy, stage_scores

#: At least this part of the rows, and this many, shape the thresholds. The others test them.
_SHAPING, _FEWEST_SHAPING = 0.05, 40
#: No class may lose more of its rows than this many times `max_changed`.
_WITHIN_A_CLASS = 10
_MOST_CELLS = 500_000


@attrs.frozen(eq=False)
class _Leads:
    """For each stage but the last and each row: the leading class and its lead. And the last's."""

    labels: Array
    leads: Array
    final: Array

    @classmethod
    def of(cls, routed: RoutedPool, data: SelectionData) -> "_Leads":
        found = map(leads_of, stage_scores(routed, data.dataset.X))
        labels, leads = map(np.array, zip(*found, strict=True))
        return cls(labels[:-1], leads[:-1], labels[-1])

    def __getitem__(self, rows: Array) -> "_Leads":
        return _Leads(self.labels[:, rows], self.leads[:, rows], self.final[rows])

    def critical(self, scales: Array) -> Array:
        """Each row's critical multiplier, or -1 if no stage gets it wrong."""
        ratios = self.leads / np.take_along_axis(scales, self.labels, axis=1)
        return np.asarray(np.where(self.labels != self.final, ratios, -1).max(axis=0))

    def stopped(self, thresholds: Array) -> Array:
        stops = self.leads >= np.take_along_axis(thresholds, self.labels, axis=1)
        return np.asarray(np.vstack([stops, np.ones(len(self.final), bool)]).argmax(axis=0))


def exits_for(data: SelectionData, request: Request, threshold: float | None) -> Policy:
    options = request.options
    if options.objective is not None or options.reference != FULL:
        raise EnspruneError(
            "These exits imitate the full model's labels, so no objective or reference applies. "
            "Leave those out, and limit max_changed."
        )
    # Accuracy cannot fall by more than the fraction of labels that change.
    max_changed = request.max_changed or options.tolerance or 0
    exact = RoutedPool.whole(data.pool, exact_policy(Costs(data, options), threshold))
    policy, real = exact.policy, _Leads.of(exact, data)
    data.pool.check_reproduces_model(data.dataset.X)
    full, is_last_exact = _full_prediction(data, exact)
    thresholds = np.reshape([stage.thresholds for stage in policy.stages[:-1]], (-1, full.shape[1]))
    details: dict[str, object] = {"max_changed": 0}
    if len(thresholds) and (max_changed or options.max_cost):
        thresholds, details = _lowered(exact, data, request, real, thresholds, max_changed)
    # A stage that stops no row would only take time.
    is_used = np.bincount(real.stopped(thresholds), minlength=len(policy.stages)) > 0
    pairs = zip(policy.stages, thresholds, is_used, strict=False)
    stages = [attrs.evolve(stage, thresholds=own) for stage, own, used in pairs if used]
    policy = attrs.evolve(policy, stages=[*stages, policy.stages[-1]], details=details)
    return _calibrated(RoutedPool.whole(data.pool, policy), data, full, is_last_exact)


def _full_prediction(data: SelectionData, exact: RoutedPool) -> tuple[Array, bool]:
    """The model's probabilities, and whether the last stage gives them. It must give its labels."""
    policy, pool, X = exact.policy, data.pool, data.dataset.X
    whole = attrs.evolve(policy, stages=policy.stages[-1:])
    found = probabilities_of(whole, *RoutedPool.whole(pool, whole).walk(X))
    if pool.is_saved or exact.trees is not None:
        return found, True
    own, is_clear = data.prediction, leads_of(found)[1] > 1e-4
    is_own = policy.threshold == data.info.threshold  # Else a wrapper around the pool decides.
    labels = pool.labels(X, own) if is_own else labels_of(policy, own)
    if np.mean((labels != labels_of(policy, found)) & is_clear) > 1e-3:
        raise EnspruneError(
            f"The labels of this {type(pool.model).__name__} do not follow from its probabilities, "
            "so it cannot be routed. Give any threshold for predict_proba."
        )
    own = own if hasattr(pool.model, "predict_proba") else found
    return own, predictions_match(own, found)


def _lowered(
    exact: RoutedPool,
    data: SelectionData,
    request: Request,
    real: _Leads,
    certain: Array,
    max_changed: float,
) -> tuple[Array, dict[str, object]]:
    """Thresholds under the `certain` ones, and the record of what they keep to."""
    options, rng = request.options, stream(request.options.random_state, "exits")
    rows = _independent_rows(data, real.final, rng)
    allowed, n_rows = (
        (0, len(rows) // 2)
        if options.max_cost
        else _test(len(rows), max_changed, options.confidence)
    )
    first, testing = rows[n_rows:], real[rows[:n_rows]]
    shaping = real[first]
    if _can_mix(data):
        shaping = _Leads.of(exact, _synthetic(data[first], shaping.final, rng))
    sizes = np.array(exact.policy.prefixes or [len(stage.members) for stage in exact.policy.stages])
    scales = request.router.exit_scales(
        sizes[:-1], shaping.leads, shaping.labels, shaping.final, certain.shape[1]
    )
    if scales is None:
        raise EnspruneError(
            f"The router '{request.router}' needs y, and members that are no trees."
        )
    if np.shape(scales) != certain.shape or not (np.isfinite(scales) & (scales > 0)).all():
        raise request.router.broke("shape", f"must give positive scales of shape {certain.shape}")
    if options.max_cost:
        return _affordable(exact.policy, real, data, scales, certain, options.max_cost), {}
    highest = _above_all_but(testing.critical(scales), allowed)
    # Raising the multiplier only helps the bound, so all rows may do that.
    share = _WITHIN_A_CLASS * max_changed
    counts = np.bincount(real.final, minlength=scales.shape[1])
    highest = max(highest, _keeping(real, scales, np.flatnonzero(counts), share))
    if len(scarce := np.flatnonzero(counts * share < 1)) and _can_mix(data):
        # Mixtures of a few rows vary less than new rows do, so they are held to the stricter share.
        mixed = _Leads.of(exact, _synthetic(data, real.final, rng))
        highest = max(highest, _keeping(mixed, scales, scarce, max_changed))
    details = {"max_changed": max_changed, "confidence": options.confidence, "rows": n_rows}
    if not np.ptp(real.final):
        note = "The model gives all these rows one label, so only exits that are certain are used."
        return certain, {"max_changed": 0, "note": note}
    return np.minimum(certain, highest * scales), dict(details)


def _keeping(leads: _Leads, scales: Array, classes: Array, share: float) -> float:
    """The multiplier at which each of these classes loses at most that share, on average."""
    critical = leads.critical(scales)
    found = [own for label in classes if len(own := critical[leads.final == label])]
    return max(
        (_above_all_but(own, int(min(0.5, share) * (len(own) + 1)) - 1) for own in found), default=0
    )


def _test(n_rows: int, max_changed: float, confidence: float) -> tuple[int, int]:
    """How many changed labels the test can allow, and the fewest rows that it takes for that."""
    from scipy.stats import binom

    most = n_rows - max(int(_SHAPING * n_rows), _FEWEST_SHAPING)
    needed = math.ceil(math.log(1 - confidence) / math.log1p(-max_changed))
    if n_rows < needed + _FEWEST_SHAPING:
        raise EnspruneError(
            f"To show with {confidence:.0%} confidence that at most {max_changed:g} of the labels "
            f"change takes {needed + _FEWEST_SHAPING} independent rows, and there are {n_rows}. "
            "Copies count once. Pass more, or a higher max_changed. With 0, any rows will do."
        )
    counts = np.arange(max(most, needed) + 1)
    allowed = int(np.sum(binom.cdf(counts, counts[-1], max_changed) <= 1 - confidence)) - 1
    return allowed, int(np.argmax(binom.cdf(allowed, counts, max_changed) <= 1 - confidence))


def _above_all_but(critical: Array, count: int) -> float:
    """Clear of the value itself, which 32-bit sums would blur."""
    return float(max(np.sort(critical)[-1 - max(count, 0)], 1e-3) * 1.001)


def _affordable(
    policy: Policy,
    real: _Leads,
    data: SelectionData,
    scales: Array,
    certain: Array,
    max_cost: float,
) -> Array:
    """The highest thresholds at which the mean cost is within the limit."""
    for multiplier in np.r_[np.inf, np.geomspace(1e3, 1e-3, 400), 0]:
        thresholds = np.minimum(certain, multiplier * scales)
        costs = policy.stage_costs[real.stopped(thresholds)]
        if np.average(costs, weights=data.targets.row_weights) <= max_cost * ROUNDING:
            return np.asarray(thresholds)
    raise EnspruneError(f"The first member alone costs {policy.stage_costs[0]:g}. Raise max_cost.")


def _independent_rows(data: SelectionData, labels: Array, rng: np.random.Generator) -> Array:
    """In random order: no copies, one row of each group, each kept with a chance by its weight."""
    given = data.dataset if data.info.labelled else attrs.evolve(data.dataset, y=labels)
    rows, groups = rng.permutation(given.originals()[0]), given.groups
    weights = data.targets.row_weights
    if groups is not None:  # A group's row stands for all of them.
        codes = np.unique(groups, return_inverse=True)[1]
        rows = np.argsort(rng.exponential(size=len(rows)) / weights.clip(1e-300))
        rows = rng.permutation(rows[np.unique(codes[rows], return_index=True)[1]])
        weights = np.bincount(codes, weights)[codes]
    return np.asarray(rows[rng.random(len(rows)) < weights[rows] / weights.max()])


def _can_mix(data: SelectionData) -> bool:
    has_trees = data.info.trees or data.info.monotone
    return bool(not data.pool.is_saved and has_trees and data.pool.has_outputs)


def _synthetic(data: SelectionData, labels: Array, rng: np.random.Generator) -> SelectionData:
    """Many more rows like these, in which no class is rare."""
    weights = 1 / np.bincount(labels)[labels] ** 0.5
    return attrs.evolve(data, dataset=attrs.evolve(data.dataset, weights=weights)).synthetic(rng)


def _calibrated(
    routed: RoutedPool, data: SelectionData, full: Array, is_last_exact: bool
) -> Policy:
    """With each stage's probabilities fitted to the model's, on the rows that stop there."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    policy, (scores, stopped) = routed.policy, routed.walk(data.dataset.X)
    odds = 0 if policy.threshold is None else np.log([1 - policy.threshold, policy.threshold])

    def scale(rows: Array) -> float:
        rows = rows[: 1 + _MOST_CELLS // full.shape[1]]
        own, weights = scores[rows], shares(data.targets.row_weights[rows])
        unit = leads_of(own)[1].mean() + 1e-9

        def cross_entropy(power: float) -> float:
            logs = log_softmax(np.exp(power) / unit * own + odds, axis=1)
            return float(-weights @ (full[rows] * logs).sum(axis=1))

        return float(np.exp(minimize_scalar(cross_entropy, bounds=(-4, 3)).x) / unit)

    stages = list(policy.stages)
    for place in np.unique(stopped[stopped < len(stages) - is_last_exact]):
        stages[place] = attrs.evolve(stages[place], scale=scale(np.flatnonzero(stopped == place)))
    return attrs.evolve(policy, stages=stages)
