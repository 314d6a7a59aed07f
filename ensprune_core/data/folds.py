"""Folds, and the out-of-fold outputs of a list of models."""

import attrs
import numpy as np

from ..models.rows import Dataset, SelectionData
from ..values import Array, EnspruneError
from ..values.randomness import stream
from .training import Trainer

FOLDS = 5


def fold_numbers(strata: Array, folds: int, rng: np.random.Generator) -> Array:
    """Assign each stratum's rows to the folds in turn, which works for a class of any size."""
    order = rng.permutation(len(strata))
    numbers = np.empty(len(strata), dtype=int)
    numbers[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % folds
    return numbers


def cross_fitted(
    trainer: Trainer, data: SelectionData, dataset: Dataset, soft: bool
) -> SelectionData:
    """`data`, whose pool was trained on all of `dataset`, with out-of-fold outputs instead."""
    rng, (originals, original) = stream(trainer.seed, "folds"), dataset.originals()
    if dataset.groups is None:
        folds = fold_numbers(strata := dataset.strata(trainer.task)[originals], FOLDS, rng)
        # A class's only row stays in every training set, so that each fold knows all classes.
        folds = np.where(np.bincount(strata)[strata] == 1, -1, folds)[original]
    else:
        codes = np.unique(dataset.groups, return_inverse=True)[1]
        folds = fold_numbers(np.zeros(codes.max() + 1), FOLDS, rng)[codes]
    in_sample = data.outputs(soft)
    names = filter(in_sample.has, ("labels", "probabilities", "values"))
    arrays = {name: getattr(in_sample, name).copy() for name in names}
    for fold in np.unique(folds[folds >= 0]):
        held = np.flatnonzero(folds == fold)
        pool = trainer.fit(dataset[np.flatnonzero(folds != fold)])
        if pool.info.classes is not None and len(pool.info.classes) < in_sample.n_classes:
            raise EnspruneError("One fold holds all rows of a class. Use validation='hold-out'.")
        part = pool.outputs(pool.transform(dataset[held].X), soft)
        for name, array in arrays.items():
            array[:, held] = getattr(part, name)
    outputs = attrs.evolve(in_sample, **arrays)
    return attrs.evolve(data, precomputed=outputs, validation="cross-fit", in_sample=True)
