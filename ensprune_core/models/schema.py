"""What a fitted model knows of its input columns."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from ..registry.matching import estimators_in, unwrap
from ..values import Array, Column, EnspruneError, take_rows
from ..values.columns import schema_of
from .folding import passes_on
from .pool import PROBE_ROWS, FittedPool


@attrs.frozen(slots=False)
class Schema:
    """A model's columns, in order.

    Attributes
    ----------
    names : sequence of str or None
        None if it takes them by position.
    columns : sequence of Column or None
        None if not even their number is known.
    takes_sparse : bool
        Whether it gets the rows of a LIBSVM file as a sparse matrix.
    pool : FittedPool or None
        The model, which can be asked about what it does not list.
    headings : sequence of str
        For a model without names, what an earlier file called its columns.
    unguessed : sequence of Column or None
        The columns if a step of the user's own changes those that reach the model under their name.
    """

    names: Sequence[str] | None
    columns: Sequence[Column] | None
    takes_sparse: bool = False
    pool: FittedPool | None = None
    headings: Sequence[str] = ()
    unguessed: Sequence[Column] | None = None

    @classmethod
    def of(
        cls,
        pool: FittedPool,
        names: Sequence[str] | None = None,
        stored: Sequence[Column] | None = None,
    ) -> "Schema":
        """From the model's own steps and, if it was pruned, the columns that it was pruned on."""
        from sklearn.utils import get_tags

        names, pool = names or pool.features, first_to_read(pool)
        first = [*pool.transformers, pool.model][0]
        count = len(stored or names or ()) or getattr(first, "n_features_in_", None)
        if not count and not pool.transformers:  # A loaded CatBoost model tells it by its names.
            numbered = getattr(first, "feature_names_", ())
            count = len(numbered) if pool.trees is None else pool.trees.n_features
        columns, given = None, stored or [Column()] * (count or 0)
        if count or not pool.transformers:  # An adapter may know that position will not do.
            known = _taken_by(pool, list(names or range(count or 0)), stored)
            columns = [_merged(own, known.get(i)) for i, own in enumerate(given)] or None
        takes_sparse = not hasattr(first, "__sklearn_tags__") or get_tags(first).input_tags.sparse
        takes_sparse = takes_sparse and not (names and pool.transformers)  # Steps may go by name.
        is_bare = not pool.transformers and pool.adapter.reads_libsvm
        unguessed = None
        if columns and any(map(_runs_own_code, pool.transformers)):
            certain = _taken_by_steps(pool.transformers, list(range(len(columns))))
            unguessed = [
                columns[i] if i in certain or own.dtype == "category" else own
                for i, own in enumerate(given)
            ]
        return cls(names, columns, takes_sparse or is_bare, pool, unguessed=unguessed)

    @classmethod
    def like(cls, X: Any) -> "Schema":
        """For a second file with the columns of this frame."""
        columns = [
            Column("object", X[name].dropna().unique()) if X[name].dtype.kind == "O" else own
            for name, own in zip(X, schema_of(X) or (), strict=True)
        ]
        return cls(list(X.columns), columns)

    @functools.cached_property
    def has_own_steps(self) -> bool:
        """Whether the model or a member has a step of the user's own, which may do anything."""
        parts = estimators_in(self.pool and [self.pool.shells, self.pool.model])
        return any(hasattr(type(part), "transform") and _runs_own_code(part) for part in parts)

    @property
    def encoded_later(self) -> dict[str, Column]:
        """What encoders behind a step of the user's own know of their columns, by name."""
        steps, found = self.pool.transformers if self.pool else [], dict[str, Column]()
        for place in (i + 1 for i, step in enumerate(steps[:-1]) if _runs_own_code(step)):
            names = list(getattr(steps[place], "feature_names_in_", ()))
            known = _taken_by_steps(steps[place:], list(range(len(names)))) if names else {}
            found |= {names[i]: column for i, column in known.items() if column.categories}
        return found

    def predict(self, X: Any) -> Array:
        """What the model makes of some input."""
        assert self.pool is not None
        return self.pool.predict_given(X)

    def first_taken(self, *forms: Any) -> Any:
        """Of the same rows in several forms. A step for text, or the user's own, records none."""
        for X in forms:
            rows, why = take_rows(X, slice(PROBE_ROWS)), "It takes the headings for the rows."
            with warnings.catch_warnings(action="ignore"):
                warnings.filterwarnings("error", "X does not have valid feature names")
                try:
                    if len(self.predict(rows)) == len(rows):
                        return X
                except Exception as error:
                    why = str(error)
        raise EnspruneError(
            f"The model does not record its columns, and cannot predict from {list(X)[:10]}. {why} "
            "Add any that it lacks, and leave others out with --drop."
        )


def first_to_read(pool: FittedPool) -> FittedPool:
    """Of a meta-estimator that passes its rows on as they are, the first ensemble."""
    return pool if pool.transformers else pool.ensembles[0]


def without_needless_categories(
    pool: FittedPool, names: Sequence[str], stored: Sequence[Column], is_read: Callable[[int], bool]
) -> tuple[Column, ...]:
    """The columns that a model was pruned on, without the categories that predicting can spare.

    Those are the user's cells. Only a model that goes by their order, and does not know it, needs
    them. Where its steps do not tell, `is_read` says whether it uses the column at all.
    """
    known, columns = _taken_by(first_to_read(pool), list(names), stored), list(stored)
    for j, column in enumerate(stored):
        own = known.get(j, Column())
        if column.categories and own.dtype == "hashed":
            columns[j] = Column("object") if _is_text(column) else Column("category", ())
        elif column.categories and not (_lacks_names(own) if own.dtype else is_read(j)):
            columns[j] = Column("category", ())
    return tuple(columns)


def _lacks_names(known: Column) -> bool:
    return known.dtype == "category" and None in (known.categories or [None])


def _is_text(stored: Column) -> bool:
    return stored.dtype == "object" or any(isinstance(v, str) for v in stored.categories or ())


def _merged(stored: Column, known: Column | None) -> Column:
    """The rows' type wins, except that the model knows best what its categories are."""
    if known is None or known.dtype is None:
        return stored
    if not known.is_categorical:
        return known if stored.dtype in (None, "category") else stored
    if known.dtype == "hashed":
        return Column("text") if _is_text(stored) else known
    return stored if stored.categories and _lacks_names(known) else known


def _taken_by(
    pool: FittedPool, names: list[Any], stored: Sequence[Column] | None
) -> dict[int, Column]:
    """What is known of each position, from the first step that needs a type there."""
    try:
        own = pool.adapter.columns(pool.model)
    except EnspruneError:  # Only the stored columns tell where its categories or features are.
        if not stored:
            raise
        coded = (i for i, column in enumerate(stored) if column.dtype == "category")
        own = {} if pool.transformers else dict.fromkeys(coded, Column("category"))
    if not pool.transformers:
        plain = Column("float64" if pool.info.trees or pool.info.additive else None)
        for i, column in _encoded_by_members(pool, names).items():
            # Another member, such as a booster, may need the type that the rows had.
            if not stored or stored[i].dtype == "object":
                own = own | {i: column}
        return {i: own.get(i, plain) for i in range(len(names))}
    # A column that is passed on keeps its name, perhaps after a prefix.
    passed = {
        name.rpartition("__")[2]: own[i]
        for i, name in enumerate(pool.info.features or ())
        if i in own
    }
    found = {i: passed[name] for i, name in enumerate(names) if name in passed}
    return found | _taken_by_steps(pool.transformers, list(range(len(names))))


def _runs_own_code(step: Any) -> bool:
    is_stock = type(step).__module__.startswith("sklearn.") and not hasattr(step, "func")
    return not (is_stock or passes_on(step))


def _encoded_by_members(pool: FittedPool, names: list[Any]) -> dict[int, Column]:
    """The categories that pipelines in a vote, a stack or a list know by these names."""
    if not any(isinstance(name, str) for name in names):
        return {}
    found: dict[int, Column] = {}
    for member in pool.member_models:
        own = attrs.evolve(pool, shells=unwrap(member)[0])
        if own.transformers and list(own.features or ()) == names:
            found = _taken_by_steps(own.transformers, list(range(len(names)))) | found
    return {i: column for i, column in found.items() if column.categories}


def _taken_by_steps(steps: Sequence[Any], positions: list[int]) -> dict[int, Column]:
    steps, markers = [step for step in steps if not passes_on(step)], list[Any]()
    for number, step in enumerate(steps):
        if hasattr(step, "steps"):
            return _taken_by_steps(
                [s for _, s in step.steps] + list(steps[number + 1 :]), positions
            )
        if hasattr(step, "_transformer_to_input_indices"):
            found: dict[int, Column] = {}
            for name, inner, _ in step.transformers_:
                own = [positions[i] for i in step._transformer_to_input_indices[name]]
                found |= _taken_by_steps([inner], own) if own else {}
            return found
        if hasattr(step, "transformer_list"):
            each = (_taken_by_steps([inner], positions) for _, inner in step.transformer_list)
            return {i: column for own in each for i, column in own.items() if column.categories}
        if hasattr(step, "categories_"):
            pairs = zip(positions, step.categories_, strict=False)
            return {i: _encoded(values, markers) for i, values in pairs}
        if not hasattr(step, "statistics_"):
            is_scaler = hasattr(step, "scale_")
            return dict.fromkeys(positions, Column("float64")) if is_scaler else {}
        is_encoded = any(hasattr(later, "categories_") for later in steps[number:])
        if step.strategy in ("mean", "median") and not is_encoded:
            return dict.fromkeys(positions, Column("float64"))
        # An imputer passes its columns on, except those that were empty in training.
        markers = [step.missing_values]
        if not step.keep_empty_features:
            positions = [
                i for i, fill in zip(positions, step.statistics_, strict=True) if fill == fill
            ]
    return {}


def _encoded(values: Array, markers: list[Any]) -> Column:
    import pandas as pd

    # numpy would list times in nanoseconds as whole numbers.
    categories = [*(pd.Index(values) if values.dtype.kind in "mM" else values).tolist(), *markers]
    return Column("object", [value for value in categories if value is None or pd.notna(value)])
