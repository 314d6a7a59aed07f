"""Does each stage of DivP matter? Ablations under the perceptron protocol."""

from common import PERCEPTRON_PROTOCOL, arguments, files, show

from ensprune_core import compare, summarise

MEASURES = ("disagreement", "q-statistic", "correlation", "kappa", "double-fault")
SEARCHES = ("optuna", "optuna(sampler=cma-es)", "optuna(sampler=nsga-ii)", "random", "grid")
COLOURINGS = ("welsh-powell", "smallest-last", "independent-set", "random-sequential")
# The first of each is the reference. Slow stages are compared at a smaller, equal budget.
QUESTIONS = {
    "Measures": ["divp", *(f"divp(measures=[{name}])" for name in MEASURES)],
    "Search": ["divp", "divp(search=random)", "divp(combiner=mean)"],
    "Search, 300 evaluations": [
        "divp(budget=300)",
        *(f"divp(search={name}, budget=300)" for name in SEARCHES),
    ],
    "Colouring": ["divp", "divp(colouring=welsh-powell)"],
    "Colouring, 20 evaluations": [
        "divp(budget=20)",
        *(f"divp(colouring={name}, budget=20)" for name in COLOURINGS),
    ],
}

if __name__ == "__main__":
    given = arguments(__doc__, out="divp-stages", jobs=1)
    methods = {name: name for names in QUESTIONS.values() for name in names}
    results = compare(files(given.data), methods, out=given.out, jobs=given.jobs, **PERCEPTRON_PROTOCOL)
    for question, names in QUESTIONS.items():
        (summary,) = summarise(results[results["method"].isin(names)])
        table = summary.methods.merge(summary.versus(names[0]), "left", "method")
        columns = ["method", "score", "size", "difference", "low", "high", "p_holm", "seconds"]
        show(f"{question} (Friedman p = {summary.friedman})", table[columns])
