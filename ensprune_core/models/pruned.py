"""The kept members: built, checked against what was fitted, and ready to predict."""

import contextlib
import functools
import pickle
import warnings
from collections.abc import Callable
from typing import Any

import attrs
import cloudpickle
import joblib
import numpy as np

from ..interfaces import FusionRule
from ..migrations.models import upgraded_ensemble
from ..registry.matching import adapter_for
from ..trees import selections
from ..trees.encoding import with_matrix
from ..trees.predicting import predict_trees
from ..trees.probes import probe_rows
from ..trees.quick import FEW_ROWS, QuickPredictor
from ..trees.structure import check_structure
from ..values import Array, Column, EnspruneError, NoNativeFormError, Selection, TreeEnsemble
from ..values.columns import align, columns_of, schema_of
from ..values.encoding import encode
from ..values.policy import Policy, labels_of, probabilities_of
from ..values.stored import Stored
from .fidelity import labels_match
from .folding import folded
from .made_up import made_up_rows
from .pool import FittedPool, predictions_match
from .routed import RoutedPool
from .schema import Schema, without_needless_categories

_TRIED_ROWS = 256


@attrs.frozen(eq=False, slots=False)
class PrunedEnsemble(Stored):
    """A pool cut down to a selection: all that a fitted estimator predicts with, and stores.

    Attributes
    ----------
    pool : FittedPool
        The kept members. They carry their weights, unless `no_native_form` is set.
    selection : Selection
        Their positions in the original pool, and their weights.
    columns : tuple of str or None
        The column names to match a data frame with.
    fusion : FusionRule or None
        The rule that merges the members' outputs, or None if `pool` predicts by itself.
    fusion_state : object
        What that rule learned.
    no_native_form : str or None
        Why the pool's library cannot express this model.
    n_features : int or None
        The number of input columns, if known.
    schema : tuple of Column or None
        The type of each column of the rows that it was pruned on.
    policy : Policy or None
        Which of the kept members to ask for each row, if not all.
    headings : tuple of str
        For a model without `columns`, the header of the file that it was pruned on.
    gets_sparse_rows : bool
        Whether the preprocessing handed the members a sparse matrix.
    """

    pool: FittedPool
    selection: Selection
    columns: tuple[str, ...] | None = None
    fusion: FusionRule | None = None
    fusion_state: Any = None
    no_native_form: str | None = None
    n_features: int | None = None
    schema: tuple[Column, ...] | None = None
    policy: Policy | None = None
    headings: tuple[str, ...] = ()
    gets_sparse_rows: bool = False

    _upgraded = staticmethod(upgraded_ensemble)

    @classmethod
    def of(
        cls,
        pool: FittedPool,
        selection: Selection,
        X: Any,
        fusion: FusionRule | None = None,
        fusion_state: Any = None,
    ) -> "PrunedEnsemble":
        """Keep `selection`, and check the result on rows like `X`. No `fusion` means the pool's."""
        rule = fusion or pool.fusion
        try:
            kept = _fused_by(fusion, pool, selection)
        except NoNativeFormError as error:
            if selection.trees is not None and fusion is None:
                raise
            unweighted = Selection(
                selection.indices, np.ones(len(selection)), trees=selection.trees
            )
            unweighted = unweighted.within(unweighted)
            check_result(kept := native_pool(pool, unweighted), pool, unweighted, pool.fusion, X)
            reason = str(error) or f"{type(pool.model).__name__} cannot fuse by '{rule}'."
            return cls(kept, selection, pool.features, rule, fusion_state, reason)
        check_result(kept, pool, selection, rule, X)
        return attrs.evolve(
            cls.whole(kept, selection, rule),
            columns=kept.features or pool.features,
            gets_sparse_rows=bool(pool.transformers) and hasattr(X, "toarray"),
        )

    @classmethod
    def whole(
        cls, pool: FittedPool, selection: Selection, rule: FusionRule | None = None
    ) -> "PrunedEnsemble":
        """A pool as it is, whose members are `selection` and merge by `rule` or the pool's own."""
        rule = rule or pool.fusion
        # A hard vote has no predict_proba of its own, so the votes are counted here.
        counts = rule.averages == "labels" and not hasattr(pool.model, "predict_proba")
        counts = counts and not pool.adapter.refits and pool.has_outputs
        return cls(pool, selection, pool.features, rule if counts else None)

    def fitted_on(self, X: Any) -> "PrunedEnsemble":
        """Remember the form of the user's rows."""
        X = align(X, self.columns)
        columns = self.columns or columns_of(X)
        width = X.shape[1] if getattr(X, "ndim", 0) > 1 else None
        n_features = len(columns) if columns else width
        return attrs.evolve(self, columns=columns, n_features=n_features, schema=schema_of(X))

    def transform(self, X: Any) -> Any:
        """Rows as the kept members take them, which may know no names where others did."""
        return self.pool.transform(align(X, self.columns))

    def made_up_rows(self, count: int) -> Any:
        """Input rows with no cell of the user's data, or None if the input is no table."""
        stored = self.schema or [Column()] * (self.n_features or 0)
        return made_up_rows(self.pool, Schema.of(self.pool, self.columns, stored), count)

    @functools.cached_property
    def storable_schema(self) -> tuple[Column, ...] | None:
        """`schema` as a file or a pickle may hold it."""
        if not any(column.categories for column in self.schema or ()):
            return self.schema
        assert self.columns is not None and self.schema is not None
        return without_needless_categories(self.pool, self.columns, self.schema, self._reads)

    def _reads(self, feature: int) -> bool:
        """Whether other names and codes for a column's categories change anything."""

        def effect(is_changed: bool) -> str:
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
                rows = self.made_up_rows(_TRIED_ROWS)
                if is_changed:
                    column = rows.iloc[::-1, feature].array
                    names = range(-len(column.categories), 0)
                    rows.isetitem(feature, column.rename_categories(names))
                rows = self.pool.transform(rows)
                return str(joblib.hash(rows if self.pool.transformers else self.predict(rows)))
            return "refused"

        return effect(is_changed=False) != effect(is_changed=True)

    @property
    def selections(self) -> Selection | list[Selection]:
        """`selection` as users see it: a list where a meta-estimator holds several ensembles."""
        parts = parts_of(self.selection)
        return parts if len(parts) > 1 else parts[0]

    def predict(self, X: Any, keeps_shape: bool = False) -> Array:
        """Class probabilities or values, for rows that have been through the preprocessing."""
        if self.policy is not None:
            return probabilities_of(self.policy, *self.routed.walk(X))
        if self.fusion is None:
            return self.pool.predict(X, keeps_shape)
        soft = self.pool.info.probabilities and self.fusion.averages != "labels"
        outputs = self.pool.outputs(X, soft).take(self.selection.renumbered())
        return self.fusion.checked_fuse(outputs, self.fusion_state)

    def labels(self, X: Any, prediction: Array) -> Array:
        """Those that go with the probabilities `prediction` of the rows `X`."""
        policy = self.policy
        return self.pool.labels(X, prediction) if policy is None else labels_of(policy, prediction)

    def decided(self, X: Any, prediction: Array) -> Array:
        """`prediction`, or one-hot labels where its highest column need not be the label."""
        if (classes := self.pool.info.classes) is None:
            return prediction
        if not (self.policy.threshold if self.policy else self.pool.decides_otherwise):
            return prediction
        return np.eye(len(classes))[encode(self.labels(X, prediction), classes, "The prediction")]

    @functools.cached_property
    def routed(self) -> RoutedPool:
        assert self.policy is not None
        return RoutedPool(self.pool, self.policy, self.selection.indices)

    @functools.cached_property
    def quick(self) -> QuickPredictor | None:
        """The compiled predictor for preprocessed rows, if the model is just trees."""
        pool = self.pool
        if self.fusion or self.policy or (trees := pool.trees) is None:
            return None
        names, categorical = pool.info.features, None
        if not pool.transformers:
            names = self.columns
        if trees.categories and trees.categorical_features is None:
            with contextlib.suppress(EnspruneError):
                categorical = sorted(pool.adapter.columns(pool.model))
        if not pool.transformers and self.schema and self.columns:
            categorical = [j for j, own in enumerate(self.schema) if own.dtype == "category"]
        with warnings.catch_warnings(action="ignore"):
            takes_nan = bool(trees.categories) or _accepts(
                pool, np.full((1, trees.n_features), np.nan)
            )
        return QuickPredictor.of(trees, names, categorical, takes_nan)

    @functools.cached_property
    def folded(self) -> QuickPredictor | None:
        """The same for the user's own rows, if the preprocessing folds into the trees."""
        pool, width = self.pool, self.n_features
        if not (pool.transformers and width and self.quick):
            return None
        with contextlib.suppress(Exception):  # It only saves time, so it may not stop a prediction.
            trees = folded(self.quick.trees, pool.transformers, width, lists_dropped=True)
            if self._answers_like(trees, rows := self.made_up_rows(_TRIED_ROWS)):
                numeric = np.setdiff1d(np.arange(width), trees.categorical_features or ())
                gaps = with_matrix(trees, rows[:1], numeric, np.full((1, len(numeric)), np.nan))
                takes_nan = self._answers_like(trees, gaps)
                return QuickPredictor.of(trees, self.columns, None, takes_nan, is_folded=True)
        return None

    def _answers_like(self, trees: TreeEnsemble, X: Any) -> bool:
        """Whether the model takes these rows, and answers as the trees do."""
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            own = self.predict(self.pool.transform(X))
            return predictions_match(own, predict_trees(trees, X), trees)
        return False

    def quickest_prediction(self, X: Any, transform: Callable[[Any], Any]) -> tuple[Any, Array]:
        """The user's rows as they were predicted, and that, in the shape that the pool gives.

        Trees run in compiled code. Unusual rows go through `transform` and to the library, which
        says what is wrong.
        """
        is_few = len(getattr(X, "shape", ())) > 0 and X.shape[0] <= FEW_ROWS
        direct = (is_few and self.folded) if self.pool.transformers else self.quick
        if not direct or (found := direct.predict(X)) is None:
            X = transform(X)
            found = self.quick.predict(X) if self.quick else None
        return X, self.predict(X, keeps_shape=True) if found is None else found

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"schema": self.storable_schema}

    def export(self) -> Any:
        if self.policy is not None:
            raise NoNativeFormError(
                "No library stops row by row. Use save() or, for trees, to_c()."
            )
        if self.no_native_form is not None:
            raise NoNativeFormError(
                f"This model has no native form: {self.no_native_form} Store it with save(), or "
                "prune with the pool's own fusion rule and a method that keeps the weights."
            )
        native, own = self.pool.export(), self.pool.model
        if self.gets_sparse_rows and isinstance(own, TreeEnsemble) and hasattr(native, "steps"):
            native.steps.insert(-1, ("to-dense", _to_dense(own.n_features)))
        return native

    @property
    def n_bytes(self) -> int:
        """The length of the native model's pickle, or of the members' where there is none."""
        try:
            model = self.export()
        except NoNativeFormError:
            model = self.pool.wrap(self.pool.model), self.fusion_state
        return len(cloudpickle.dumps(model, pickle.DEFAULT_PROTOCOL))  # It also takes a lambda.


def _to_dense(n_features: int) -> Any:
    """A fitted step of scikit-learn's own. What a sum of trees exports as takes no sparse rows."""
    from sklearn.compose import ColumnTransformer

    step = ColumnTransformer([("all", "passthrough", slice(n_features))], sparse_threshold=0)
    return step.fit(np.zeros((1, n_features)))


def parts_of(selection: Selection) -> list[Selection]:
    """The selection for each ensemble: those of a `JointSelection`, else just this one."""
    return list(getattr(selection, "parts", [selection]))


def native_pool(pool: FittedPool, selection: Selection) -> FittedPool:
    """The model that the pool's library holds for a selection, merging as the pool does."""
    if _keeps_splits(pool, selection):
        return pool.subset(selection)
    assert pool.trees is not None
    check_structure(trees := selections.as_ensemble(selection, pool.trees))
    if trees.merge != pool.trees.merge:  # A forest that became a sum is no model of its library.
        return attrs.evolve(pool.with_model(trees), adapter=adapter_for(trees))
    return pool.with_model(pool.adapter.from_trees(pool.model, trees))


def _keeps_splits(pool: FittedPool, selection: Selection) -> bool:
    if selection.has_new_splits:
        return False
    return selection.trees is None or selections.are_cuts(selection, pool.tree_pool)


def _fused_by(fusion: FusionRule | None, pool: FittedPool, selection: Selection) -> FittedPool:
    """`native_pool`, switched to merging its members by `fusion`."""
    own, kept = pool.fusion, native_pool(pool, selection)
    if fusion is None or (str(fusion) == str(own) and not pool.adapter.refits):
        return kept
    if fusion.averages is None or own.averages is None or pool.adapter.refits:
        raise NoNativeFormError
    crisp = pool.info.crisp and selection.trees is None
    if fusion.averages == own.averages or crisp or not pool.info.probabilities:
        return kept
    return kept.with_model(pool.adapter.averaging(kept.model, fusion.averages))


def check_result(
    kept: FittedPool, pool: FittedPool, selection: Selection, rule: FusionRule, X: Any
) -> None:
    """Refuse a native model whose probabilities, values or labels differ from those fitted."""
    if pool.adapter.refits:  # It has yet to learn how to merge its members.
        return
    native = _native_classifier(kept)
    # Made-up rows show how trees were written. Those that were copied as they are need none.
    is_copy = pool.is_stock_forest and selection.trees is None and not np.ptp(selection.weights)
    probes = probe_rows(X, None if is_copy else kept.trees, pool.info.trees and not is_copy)
    for number, rows in enumerate(probes):
        try:
            fitted = fitted_prediction(pool, selection, rule, rows)
            own = kept.predict(rows)
        except Exception:
            # The full model may reject made-up rows too, such as those with missing values.
            if number and not _accepts(pool, rows):
                continue
            raise
        if not predictions_match(own, fitted, kept.trees, rule.averages == "labels"):
            raise pool.adapter.broke("subset", "built a model that differs from what was fitted")
        if not labels_match(kept, native, rows, pool.labels, fitted):
            if not labels_match(
                pool, _native_classifier(pool), rows, pool.labels, pool.predict(rows)
            ):
                raise EnspruneError(
                    f"The labels of this {type(pool.model).__name__} do not follow from its "
                    "probabilities, so a pruned model would decide differently. For a threshold, "
                    "use FixedThresholdClassifier."
                )
            raise pool.adapter.broke("subset", "built a model with other labels than were fitted")


def fitted_prediction(pool: FittedPool, selection: Selection, rule: FusionRule, X: Any) -> Array:
    """What the method meant, worked out from the full pool and never from the rebuilt model."""
    if not _keeps_splits(pool, selection):
        assert pool.trees is not None
        return predict_trees(selections.as_ensemble(selection, pool.trees), X)
    if selection.trees is not None or (pool.info.trees and pool.info.additive):
        return selections.predict_cuts(selection, pool.tree_pool, X)
    soft = pool.info.probabilities and not pool.info.crisp and rule.averages != "labels"
    return rule.checked_fuse(pool.outputs(X, soft).take(selection))


def _accepts(pool: FittedPool, X: Any) -> bool:
    with contextlib.suppress(Exception):
        return pool.predict(X) is not None
    return False


def _native_classifier(pool: FittedPool) -> Any:
    """The exported model, if there is one that gives labels."""
    if pool.task == "regression":
        return None
    try:
        native = pool.adapter.export(pool.model)
    except NoNativeFormError:
        return None
    gives_labels = any(hasattr(native, name) for name in ("predict_proba", "voting", "offset_"))
    return native if gives_labels else None
