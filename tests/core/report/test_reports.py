import json
import os
import re
import shutil
import subprocess

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import random_outputs, write_table
from matplotlib.figure import Figure

from ensprune_core import EnspruneError, compare, report, select

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

HOSTILE = "=<script>document.title='run'</script> 100% $a_b^{ & \\x"
PROBE = (
    "<script>onload = () => document.title = JSON.stringify([[...document.images].map(i => "
    "i.naturalWidth), document.documentElement.scrollWidth <= innerWidth])</script>"
)


def in_chromium(page, tmp_path):
    """The page's DOM, and what a script of ours finds in it."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    # Without its policy, any script that slipped into the page would run too.
    probed = tmp_path / "probed.html"
    probed.write_text(
        re.sub(r"<meta http-equiv[^>]*>", PROBE, page.read_text(encoding="utf-8")), encoding="utf-8"
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *flags, f"--user-data-dir={tmp_path / 'profile'}", probed.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return dom, json.loads(re.search("<title>(.*?)</title>", dom)[1])


def test_the_pruning_page_opens_with_its_verdict_and_shows_every_picture(cli, tmp_path):
    write_table("data.csv")
    printed = cli(
        "prune",
        "data.csv",
        "--pool",
        "bagging(size=15)",
        "--method",
        "divp(budget=40)",
        "--report",
        "page.html",
        "--json",
    )
    dom, (widths, fits) = in_chromium(tmp_path / "page.html", tmp_path)
    assert (
        re.search(r'</h1>\s*<p class="verdict">(.*?)</p>', dom)[1]
        == json.loads(printed.out)["verdict"]
    )
    assert (
        len(widths) == 6
        and min(widths) > 500
        and fits
        and "http" not in re.sub(r'"data:[^"]*"', "", dom)
    )


def test_keeping_the_first_k_is_called_no_better(cli):
    write_table("data.csv")
    assert (
        "That is no better than the first k."
        in cli("prune", "data.csv", "--pool", "bagging(size=5)", "--method", "early-stopping").out
    )


@pytest.mark.filterwarnings("ignore:.*cells of bad failed")
def test_users_names_stay_text_everywhere(tmp_path):
    for seed in (0, 1):
        write_table(tmp_path / f"{seed}.csv", rows=60, seed=seed)
    data = {HOSTILE: tmp_path / "0.csv", "other": tmp_path / "1.csv"}
    compare(
        data,
        {HOSTILE: "top-k", "bad": "regression-ordering"},
        pools={HOSTILE: "bagging(size=5)"},
        folds=2,
        out=tmp_path,
    )
    assert pd.read_csv(tmp_path / "results.csv")["dataset"][0] == "'" + HOSTILE
    assert (
        r"100\% \$a\_b\textasciicircum{}\{ \& \textbackslash{}x"
        in (tmp_path / "summary.tex").read_text()
    )
    assert r"=\<script\>" in (tmp_path / "pairs.md").read_text()
    dom, (widths, _) = in_chromium(tmp_path / "report.html", tmp_path)
    assert dom.count("<script>") == 1 + sum(
        "<script>" in alt for alt in re.findall(r'alt="([^"]*)"', dom)
    )
    assert "&lt;script&gt;" in dom and "Failed cells" in dom and len(widths) == 3


def test_pictures_take_and_return_axes_and_show_the_data(tmp_path):
    outputs = random_outputs(0)
    selection = select(outputs, "divp(budget=30)", random_state=0)

    def drawn(plot, *arguments):
        ax = Figure().add_subplot()
        assert plot(*arguments, ax=ax) is ax
        return ax

    assert [bar.get_width() for bar in drawn(report.plot_weights, selection).patches] == list(
        selection.details["weights"].values()
    )
    assert drawn(report.plot_search, selection).lines[0].get_ydata()[-1] == min(
        selection.details["history"]
    )
    assert (
        sum(
            len(c.get_offsets())
            for c in drawn(report.plot_kappa_error, outputs, selection).collections
        )
        == 36
    )
    ranks = pd.Series({"a": 1.0, "b": 1.8, "c": 2.7, "d": 4.5})
    bars = [
        line.get_xdata()
        for line in drawn(report.plot_critical_difference, ranks, 1.0).lines
        if line.get_linewidth() == 3
    ]
    assert np.round(bars, 1).tolist() == [[1.0, 1.8], [1.8, 2.7]]
    report.write_graphml(selection, tmp_path / "graph.graphml")
    graph = nx.read_graphml(tmp_path / "graph.graphml", node_type=int)
    assert {node for node, kept in graph.nodes(data="kept") if kept} == set(selection.indices)
    assert graph.edges and all(
        graph.nodes[i]["colour"] != graph.nodes[j]["colour"] for i, j in graph.edges
    )
    with pytest.raises(EnspruneError, match="divp"):
        report.plot_graph(select(outputs, "top-k"))
