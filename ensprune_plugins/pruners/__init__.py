"""Pruners."""

from ensprune_core import Component

from . import auto, baselines, clustering, diversity_greedy, divp, ensemble_selection, gasen, greedy, information, kappa, omp, pareto, quadratic, ranking, reduce_error, smooth

COMPONENTS: dict[str, type[Component]] = {
    "auto": auto.Auto,
    "divp": divp.DivP,
    "smooth-greedy": smooth.SmoothGreedy,
    "early-stopping": baselines.EarlyStopping,
    "random": baselines.RandomSubset,
    "top-k": baselines.TopK,
    "best-single": baselines.BestSingle,
    "exhaustive": baselines.Exhaustive,
    "reduce-error": reduce_error.ReduceError,
    "complementariness": greedy.Complementariness,
    "margin-distance": greedy.MarginDistance,
    "agob": greedy.MarginDistance,
    "boosting-ordering": greedy.BoostingOrdering,
    "uwa": greedy.UncertaintyWeighted,
    "drep": greedy.Drep,
    "regression-ordering": greedy.RegressionOrdering,
    "kl-divergence": greedy.KlDivergence,
    "diversity-greedy": diversity_greedy.DiversityGreedy,
    "orientation-ordering": ranking.OrientationOrdering,
    "pobe": ranking.OrientationOrdering,
    "epic": ranking.Epic,
    "mdep": ranking.Mdep,
    "kappa-pruning": kappa.KappaPruning,
    "kappa-convex-hull": kappa.KappaConvexHull,
    "weight-shifting": kappa.WeightShifting,
    "gasen": gasen.Gasen,
    "gasen-b": gasen.GasenBits,
    "quadratic": quadratic.Quadratic,
    "ensemble-selection": ensemble_selection.EnsembleSelection,
    "pareto": pareto.Pareto,
    "comep": information.Comep,
    "domep": information.Domep,
    "omp": omp.Omp,
    "cluster-hierarchical": clustering.ClusterHierarchical,
    "cluster-kmeans": clustering.ClusterKMeans,
}
