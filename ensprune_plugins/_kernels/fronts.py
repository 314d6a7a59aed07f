"""Evolving bit masks, on two costs at once."""

from collections.abc import Callable

import numpy as np

from ensprune_core import Array


def bred(masks: Array, count: int, rng: np.random.Generator) -> Array:
    """Children of random parents, by uniform crossover and about one flipped bit."""
    mother, father = masks[rng.integers(len(masks), size=(2, count))]
    children = np.where(rng.random(mother.shape) < 0.5, mother, father)
    return np.asarray(children ^ (rng.random(children.shape) < 1 / masks.shape[1]))


def front_numbers(costs: Array) -> Array:
    """Non-dominated sorting of (M, 2) costs: 0 for the front, 1 for the next, and so on."""
    dominates: Array = np.asarray(
        (costs[:, None] <= costs).all(axis=2) & (costs[:, None] < costs).any(axis=2)
    )
    numbers, left = np.zeros(len(costs), dtype=int), np.ones(len(costs), dtype=bool)
    while (left := left & dominates[left].any(axis=0)).any():
        numbers += left
    return numbers


def evolve_front(
    start: Array,
    costs: Callable[[Array], tuple[float, float]],
    generations: int,
    rng: np.random.Generator,
) -> Array:
    """The non-dominated masks, none empty, after some generations."""
    masks = start
    for generation in range(generations + 1):
        if generation:
            masks = np.vstack([masks, bred(masks, len(start), rng)])
        masks = rng.permutation(np.unique(masks[masks.any(axis=1)], axis=0))
        numbers = front_numbers(np.array([costs(mask) for mask in masks]))
        best = np.argsort(numbers, kind="stable")[: len(start)]
        masks, numbers = masks[best], numbers[best]
    return np.asarray(masks[numbers == 0])
