"""Does each stage of DivP matter? Ablations under the perceptron protocol."""

from common import PERCEPTRON_PROTOCOL, arguments, files, show

from ensprune_core import compare, summarise

MEASURES = ("disagreement", "q-statistic", "correlation", "kappa", "double-fault")
SEARCHES = ("optuna", "random", "grid")
COLOURINGS = ("welsh-powell", "smallest-last", "independent-set", "random-sequential")
# The first of each is the reference. The budgets are equal, and what slow stages can afford.
QUESTIONS = {
    "Measures, 300 evaluations": [
        "divp(budget=300)",
        *(f"divp(measures=[{name}], budget=300)" for name in MEASURES),
    ],
    "Search, 300 evaluations": [
        "divp(budget=300)",
        "divp(combiner=mean, budget=300)",
        *(f"divp(search={name}, budget=300)" for name in SEARCHES),
    ],
    "Colouring, 300 evaluations": ["divp(budget=300)", "divp(colouring=welsh-powell, budget=300)"],
    "Colouring, 10 evaluations": [
        "divp(budget=10)",
        *(f"divp(colouring={name}, budget=10)" for name in COLOURINGS),
    ],
}

if __name__ == "__main__":
    given = arguments(__doc__, out="divp-stages", jobs=1)
    methods = {name: name for names in QUESTIONS.values() for name in names}
    results = compare(
        files(given.data), methods, out=given.out, jobs=given.jobs, **PERCEPTRON_PROTOCOL
    )
    for question, names in QUESTIONS.items():
        (summary,) = summarise(results[results["method"].isin(names)])
        table = summary.methods.merge(summary.versus(names[0]), "left", "method")
        columns = ["method", "score", "size", "estimate", "low", "high", "p_holm", "p_equivalent"]
        show(f"{question} (Friedman p = {summary.friedman})", table[columns])
