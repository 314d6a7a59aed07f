"""Diversity measures."""

from ensprune_core import Component

from . import confidence, non_pairwise, pairwise, regression, theory

COMPONENTS: dict[str, type[Component]] = {
    "disagreement": pairwise.Disagreement,
    "double-fault": pairwise.DoubleFault,
    "hamann": pairwise.Hamann,
    "q-statistic": pairwise.QStatistic,
    "correlation": pairwise.Correlation,
    "kappa": pairwise.Kappa,
    "kappa-fleiss": pairwise.KappaFleiss,
    "agreement": pairwise.Agreement,
    "kappa-labels": pairwise.KappaLabels,
    "jensen-shannon": confidence.JensenShannon,
    "probability-error-correlation": confidence.ProbabilityErrorCorrelation,
    "entropy-cc": non_pairwise.EntropyCC,
    "entropy": non_pairwise.Entropy,
    "kohavi-wolpert": non_pairwise.KohaviWolpert,
    "interrater-kappa": non_pairwise.InterraterKappa,
    "difficulty": non_pairwise.Difficulty,
    "generalized-diversity": non_pairwise.GeneralizedDiversity,
    "coincident-failure": non_pairwise.CoincidentFailure,
    "ambiguity": regression.Ambiguity,
    "residual-covariance": regression.ResidualCovariance,
    "residual-correlation": regression.ResidualCorrelation,
    "sharkey-level": theory.SharkeyLevel,
    "tumer-ghosh": theory.TumerGhosh,
    "majority-limits": theory.MajorityLimits,
}
