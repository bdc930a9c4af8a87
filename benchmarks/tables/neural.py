"""The table and figure of the transformer, from what benchmarks.quality.neural measured."""

from benchmarks.results import ROOT, load
from semcsi_console.output import plots

measured = load("neural")
METHODS = "Transformer", "paths", "eType II"


def neural_sgcs():
    yield "Channels", *METHODS
    for name, case in measured["cases"].items():
        by_method = ([row for row in case["rows"] if row["method"] == m] for m in METHODS)
        cells = (
            ", ".join(f"{row['sgcs']['value']:.3f} ({row['bits']})" for row in rows)
            for rows in by_method
        )
        yield name, *cells


def learning_curves():
    figure, (panel,) = plots.panels([""])
    for index, run in enumerate(measured["training"]):
        seen = [point["steps"] * run["batch"] / 1e6 for point in run["curve"]]
        for part, line in (("training", ":"), ("validation", "-")):
            values = [point[part] for point in run["curve"]]
            panel.plot(seen, values, line, color=f"C{index}", label=f"{run['bits']} bits, {part}")
    panel.set(xlabel="millions of samples seen", ylabel="SGCS of the first layer")
    plots.save(figure, ROOT / "docs/images/transformer.png")


TABLES = [neural_sgcs]
FIGURES = [learning_curves]
