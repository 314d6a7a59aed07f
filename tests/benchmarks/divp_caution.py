"""Is a DivP of one or two members overfitted? The same folds, with and without its handicap."""

from common import PERCEPTRONS, arguments, files, show

from ensprune_core import compare

POOLS = PERCEPTRONS | {
    "100 forest trees": "random-forest(size=100)",
    "30 trees": "bagging(size=30)",
}
METHODS = {"caution=0": "divp(caution=0)", "caution=1": "divp"}

if __name__ == "__main__":
    given = arguments(__doc__, out="divp-caution", jobs=1)
    # The handicap's form was chosen on the folds of seed 0.
    options = {"pools": POOLS, "max_rows": 2000, "seed": 1, "repeats": 3, "baselines": "full"}
    options["groups"] = "none"
    results = compare(files(given.data), METHODS, out=given.out, jobs=given.jobs, **options)
    results["selected"] = [1 - own.get("loss", float("nan")) for own in results["details"]]
    results["one or two"] = results["size"] <= 2
    columns, rows = ["size", "one or two", "selected", "score", "first_k"], []
    for pool, own in [*results.groupby("pool", sort=False), ("all", results)]:
        scores = own.groupby(["dataset", "method"])["score"].mean().unstack()
        for method, cells in own.groupby("method", sort=False):
            gain = scores[method] - scores["caution=0"]
            means = cells[columns].astype(float).mean().to_dict()
            rows.append(
                {"pool": pool, "method": method, **means, "gain": gain.mean(), "s.e.": gain.sem()}
            )
    show("DivP's handicap for small candidates", rows)
    tiny = results[(results["method"] == "caution=0") & results["one or two"]]
    full = results[results["method"] == "full"].set_index(["dataset", "pool", "repeat", "fold"])[
        "score"
    ]
    tiny = tiny.join(full.rename("full"), on=full.index.names)
    means = tiny.groupby("pool")[["selected", "score", "full"]].mean().reset_index()
    show("Without it, where one or two are kept", means)
