"""The pruners as their formulas read: slow, and sharing no code with the product.

Each takes (L, N) labels H and targets y. Fractions keep ties exact.
"""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np


def vote(H, members):
    counts = [Counter(column) for column in H[list(members)].T.tolist()]
    return np.array([min(count, key=lambda label: (-count[label], label)) for count in counts])


def error(H, y, members):
    return int((vote(H, members) != y).sum())


def blend_error(H, y, members):
    """A tie goes to the voters with the higher sum of accuracies, less a fixed offset for each."""
    merit = (y == H).mean(axis=1) - 1e-3 * np.random.default_rng(0).random(len(H))
    wrong = 0
    for column, label in zip(H.T, y, strict=True):
        voters = {own: [j for j in members if column[j] == own] for own in set(column)}
        wrong += label != max(voters, key=lambda own: (len(voters[own]), merit[voters[own]].sum()))
    return wrong


def tie(H, y, j):
    return (H[j] != y).sum(), j


def ranked(H, y, cost):
    return sorted(range(len(H)), key=lambda j: (round(cost(j), 9), *tie(H, y, j)))


def greedy(H, y, cost, start=None):
    chosen = ranked(H, y, lambda j: 0)[:1] if start is None else list(start)
    while len(chosen) < len(H):
        left = [j for j in range(len(H)) if j not in chosen]
        chosen.append(min(left, key=lambda j: (round(cost(chosen, j), 9), *tie(H, y, j))))
    return chosen


def top_k(H, y):
    return ranked(H, y, lambda j: 0)


def reduce_error(H, y):
    return greedy(H, y, lambda S, j: error(H, y, [*S, j]))


def backfitting(H, y, k):
    def best(S, outside):
        return min(outside, key=lambda j: (error(H, y, [*S, j]), *tie(H, y, j)))

    S = []
    while len(S) < k:
        S.append(best(S, set(range(len(H))) - set(S)))
        changed = len(S) > 2
        while changed:
            changed = False
            for member in list(S):
                rest = [i for i in S if i != member]
                rival = best(rest, set(range(len(H))) - set(S))
                wins = error(H, y, [*rest, rival]) < error(H, y, S)
                S, changed = [*rest, rival if wins else member], changed or wins
    return S


def complementariness(H, y):
    return greedy(H, y, lambda S, j: -int(((vote(H, S) != y) & (H[j] == y)).sum()))


def margin_distance(H, y, target=lambda step, size: 0.075):
    s = 2 * (y == H) - 1

    def distance(S, j):
        return ((target(len(S) + 1, len(H)) - s[[*S, j]].sum(axis=0) / len(H)) ** 2).sum()

    return greedy(H, y, distance, start=[])


def boosting_ordering(H, y):
    weights, order = [Fraction(1, len(y))] * len(y), []
    while len(order) < len(H):
        errors = {
            j: sum(w for w, wrong in zip(weights, H[j] != y, strict=True) if wrong)
            for j in range(len(H))
            if j not in order
        }
        order.append(j := min(errors, key=lambda j: (errors[j], *tie(H, y, j))))
        e = errors[j]
        if e == 0 or e > Fraction(1, 2):
            weights = [Fraction(1, len(y))] * len(y)
        else:
            weights = [
                w / (2 * e if wrong else 2 * (1 - e))
                for w, wrong in zip(weights, H[j] != y, strict=True)
            ]
    return order


def uwa(H, y):
    def cost(S, j):
        share = (H[S] == y).mean(axis=0)
        return -np.where(vote(H, S) == y, 1 - share, share) @ (2 * (H[j] == y) - 1)

    return greedy(H, y, cost)


def drep(H, y):
    def cost(S, j):
        left = [i for i in ranked(H, y, lambda i: int((H[i] == vote(H, S)).sum())) if i not in S]
        return error(H, y, [*S, j]) if j in left[: math.ceil(len(left) / 4)] else math.inf

    return greedy(H, y, cost)


def angles(H, y):
    s = 2.0 * (y == H) - 1
    e = s.mean(axis=0)
    g = 1 - e * e.sum() / (e @ e)
    return np.arccos(s @ g / np.linalg.norm(g) / math.sqrt(len(y)))


def orientation_ordering(H, y):
    return ranked(H, y, angles(H, y).__getitem__)


def epic(H, y):
    def worth(j, n):
        v = Counter(H[:, n].tolist())
        v1, v2 = [*sorted(v.values(), reverse=True), 0][:2]
        if H[j, n] != y[n]:
            return v[y[n]] - v[H[j, n]] - v1
        return 2 * v1 - v[y[n]] if v[y[n]] < v1 else v2

    return ranked(H, y, lambda j: -sum(worth(j, n) for n in range(len(y))))


def mdep(H, y):
    def worth(n):
        v = Counter(H[:, n].tolist())
        margin = max(
            abs(v[y[n]] - max([c for label, c in v.items() if label != y[n]], default=0)), 1
        )
        return -(0.2 * math.log(margin / len(H)) + 0.8 * math.log(v[y[n]] / len(H)))

    return ranked(H, y, lambda j: -sum(worth(n) for n in np.flatnonzero(H[j] == y)))


def kappa(u, v):
    chance = sum(np.mean(u == c) * np.mean(v == c) for c in {*u, *v})
    return (np.mean(u == v) - chance) / (1 - chance)


def kappa_pruning(H, y):
    pairs = sorted(
        itertools.combinations(top_k(H, y), 2), key=lambda p: round(kappa(H[p[0]], H[p[1]]), 12)
    )
    return list(dict.fromkeys(itertools.chain(*pairs)))


def shifted_weights(H, y, k):
    order = kappa_pruning(H, y)
    weights = np.ones(k)
    for j in order[k:]:
        u = np.array([max(kappa(H[i], H[j]), 0) for i in order[:k]])
        weights += u / u.sum() if u.any() else 1 / k
    return weights / len(H)


def hull_members(H, y, lower_left):
    """A point is a corner if some direction prefers it to all the others."""
    pairs = list(itertools.combinations(range(len(H)), 2))
    points = np.array([(kappa(H[i], H[j]), np.mean(H[[i, j]] != y)) for i, j in pairs])
    turns = np.linspace(1e-6, (0.5 if lower_left else 2) * np.pi - 1e-6, 40_000)
    corners = (points @ np.array([np.cos(turns), np.sin(turns)])).argmin(axis=0)
    return {member for corner in set(corners) for member in pairs[corner]}


def entropy(*vectors):
    return -sum(
        n / len(vectors[0]) * math.log(n / len(vectors[0]))
        for n in Counter(zip(*vectors, strict=True)).values()
    )


def information_matrix(H, y):
    def mutual(u, v):
        return entropy(u) + entropy(v) - entropy(u, v)

    relevance = [mutual(h, y) / math.sqrt(entropy(h) * entropy(y)) for h in H]
    T = np.zeros((len(H), len(H)))
    for i, j in itertools.permutations(range(len(H)), 2):
        T[i, j] = (1 - mutual(H[i], H[j]) / entropy(H[i], H[j])) / 2 + (
            relevance[i] + relevance[j]
        ) / 4
    return T


def comep(H, y):
    T = information_matrix(H, y)
    return greedy(H, y, lambda S, j: -T[S, j].sum())


def quadratic_matrix(H, y):
    G = (y != H).astype(int) @ (y != H).T
    size = len(H)
    return np.array(
        [
            [
                G[i, i] / len(y) if i == j else (G[i, j] / G[i, i] + G[i, j] / G[j, j]) / 2
                for j in range(size)
            ]
            for i in range(size)
        ]
    )


def complete_linkage(distance, k):
    clusters = [[i] for i in range(len(distance))]
    while len(clusters) > k:
        a, b = min(itertools.combinations(clusters, 2), key=lambda p: distance[np.ix_(*p)].max())
        clusters = [c for c in clusters if c not in (a, b)] + [a + b]
    return clusters


def omp(vectors, target, k):
    unit, chosen, residual = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), [], target
    for _ in range(k):
        chosen.append(
            max(set(range(len(vectors))) - set(chosen), key=lambda j: abs(unit[j] @ residual))
        )
        weights = np.linalg.lstsq(vectors[chosen].T, target)[0]
        residual = target - weights @ vectors[chosen]
    return chosen, weights


def ensemble_selection(loss, size, steps):
    order = sorted(range(size), key=lambda j: loss([j]))
    bag = order[:1]
    while len(bag) < size and loss(order[: len(bag) + 1]) < loss(bag):
        bag = order[: len(bag) + 1]
    bags = [bag]
    for _ in range(steps):
        bags.append([*bags[-1], min(order, key=lambda j: loss([*bags[-1], j]))])
    return Counter(min(bags, key=lambda bag: round(loss(bag), 12)))
