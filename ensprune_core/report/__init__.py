"""Pictures. Each function draws on the given matplotlib axes, or new ones, and returns them."""

from .divp import plot_graph, plot_search, plot_weights, write_graphml
from .pools import plot_curve, plot_diversity, plot_kappa_error
from .studies import plot_ablation, plot_critical_difference, plot_study_sizes

__all__ = [
    "plot_ablation",
    "plot_critical_difference",
    "plot_curve",
    "plot_diversity",
    "plot_graph",
    "plot_kappa_error",
    "plot_search",
    "plot_study_sizes",
    "plot_weights",
    "write_graphml",
]
