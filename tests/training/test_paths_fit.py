"""Fitting the tables of the `paths` scheme, and using such tables."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError
from semcsi.reports.paths.formats import CHANNEL, PRECODERS
from semcsi.reports.paths.scheme import Paths
from semcsi.reports.paths.tables import shipped_tables
from semcsi_console.cli import main
from semcsi_training.reports import lessons
from semcsi_training.reports.likelihood import first_tables


def sgcs(channel, report):
    truth = semcsi.eigenmodes(channel, 4, 1)[0]
    return np.mean(abs(np.vecdot(truth, semcsi.precoders(report), axis=2)) ** 2)


def power_kept(channel, report):
    return 1 - np.mean(abs(semcsi.csi(report) - channel) ** 2)


@pytest.mark.parametrize(
    "objective, format, argument, receivers, score",
    [("rate", PRECODERS, "tables", 4, sgcs), ("channel", CHANNEL, "channel_tables", 1, power_kept)],
)
def test_fitted_tables_beat_those_they_start_from(
    tmp_path, monkeypatch, objective, format, argument, receivers, score
):
    for mix in ("PRECODER_MIX", "CHANNEL_MIX"):
        monkeypatch.setattr(lessons, mix, [getattr(lessons, mix)[0]._replace(share=1)])
    arguments = f"fit --objective {objective} --users 150 --rounds 2 --out".split()
    result = CliRunner().invoke(main, [*arguments, str(tmp_path / "fitted.json")])
    assert result.exit_code == 0, result.output
    (tmp_path / "first.json").write_bytes(first_tables(format).as_json())

    channel, scores = load_uma_sample().first(64).array()[:, :receivers], []
    channel /= np.sqrt(np.mean(abs(channel) ** 2, axis=(1, 2, 3), keepdims=True))
    usual = semcsi.ReportConfig(
        columns=8, rows=2, layout="3gpp", tones=52, bits=64, objective=objective
    )
    for name in ("first.json", "fitted.json"):
        report = semcsi.report(channel, usual.replace(scheme=Paths(**{argument: tmp_path / name})))
        scores.append(score(channel, report))
        assert report.format.startswith(format.name)
        assert not report.format.startswith(shipped_tables(format).name)
    assert scores[1] > scores[0] + 0.004


@pytest.mark.parametrize(
    "spoil",
    [
        lambda tables: b"[1, 2",
        lambda tables: b'{"factors": []}',
        lambda tables: replace(tables, weights=tables.weights[1:]).as_json(),
        lambda tables: replace(tables, factors=tables.factors - 1).as_json(),
        lambda tables: replace(tables, kernels=tables.kernels << 30).as_json(),
        lambda tables: shipped_tables(CHANNEL).as_json(),
    ],
)
def test_damaged_tables_are_refused(tmp_path, spoil):
    (tmp_path / "tables.json").write_bytes(spoil(shipped_tables(PRECODERS)))
    with pytest.raises(InputError, match=r"tables\.json"):
        Paths(tmp_path / "tables.json")
