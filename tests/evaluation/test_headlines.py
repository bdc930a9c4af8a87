"""The README's figures, measured again on other users, hold to within their sampling error."""

import json
import re

import numpy as np
import pytest

import semcsi
from semcsi.data.sample import load_sample
from semcsi.data.uma_sample import load_uma_sample
from semcsi.evaluation.bundles.evaluate import evaluate_snrs
from support import ROOT

SIGMAS = 3


def published(table):
    """The numbers in each cell after a row's label."""
    text = (ROOT / "README.md").read_text("utf-8").split(f"<!-- table {table} -->\n")[1]
    lines = (line.split("|")[1:-1] for line in text.split("\n<!-- end")[0].splitlines())
    return {
        label.strip(" *"): [list(map(float, re.findall(r"[\d.]+", cell))) for cell in cells]
        for label, *cells in lines
    }


@pytest.mark.parametrize(
    ("rank", "objective", "budgets", "measures"),
    [
        (
            2,
            "rate",
            [32, 40, 48, 64, 84, 112, 136, 168, 216],
            {"group_rate": "rate for four users", "rate": "rate for one user"},
        ),
        (1, "sgcs", [32, 44, 52, 62, 84, 100, 128, 168], {"sgcs": "SGCS"}),
    ],
)
def test_the_bits_that_match_etype2(rank, objective, budgets, measures):
    table = published("report_headline")
    combinations = [int(number) for (number,) in table["eType II combination"]]
    result = semcsi.compare(
        ["paths", "etype2"],
        load_uma_sample().first(160),
        rank=rank,
        objectives=[objective],
        bits=budgets,
        combinations=combinations,
    )
    for measure, name in measures.items():
        matches = [match for match in result.matches if match["measure"] == measure]
        assert [[m["etype2_bits"]] for m in matches] == table[f"Rank {rank}: eType II's bits"]
        for match, (bits, _) in zip(matches, table[f"`paths`, the same {name}"], strict=True):
            value, low, high = match["bits"].values()
            error = SIGMAS * (high - low) / 3.92
            assert error < 0.2 * bits
            assert value == pytest.approx(bits, abs=error + 0.5)  # the README rounds


def test_the_bundles_on_the_campus():
    table = published("headline")
    campus = json.loads((ROOT / "docs/results/quality.json").read_text("utf-8"))["campus"]
    models = {name: (semcsi.Encoder(name), semcsi.Decoder(name)) for name in ("default", "paper")}
    users = load_sample().subset(400, 0)
    options = {"payloads": True, "reports": True, "codebooks": True}
    scores = evaluate_snrs(models, users, [10], **options).scores
    by_series = {each.labels["series"]: each.users for each in scores}
    series = {
        "Default model, 8 floats": "default, 8 floats",
        "Default model, 32 bits": "default, 32 bits",
        "Default model, 128 bits": "default, 128 bits",
        "The paper's network, 8 floats": "paper, 8 floats",
        "`paths` report, 64 bits": "paths, precoders, 64 bits",
        "`paths` report, 128 bits": "paths, precoders, 128 bits",
        "Beam sweep, 8 bits": "sweep",
    }
    for label, cells in list(table.items())[2:]:
        if label.startswith("eType II-style"):
            budget = 2 ** (int(label.split()[-2]) - 1).bit_length()
            series[label] = f"eType II-style, ≤ {budget} bits"
        for measure, unit, cell in zip(("top1", "sgcs"), (100, 1), cells, strict=True):
            for figure in cell:
                values = by_series[series[label]][measure]
                error = SIGMAS * values.std() * np.sqrt(1 / len(users) + 1 / campus["users"])
                assert values.mean() == pytest.approx(figure / unit, abs=error + 5e-4), label
    assert len(series) == len(table) - 2
