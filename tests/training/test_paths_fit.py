"""Fitting the tables of the `paths` scheme, and using such tables."""

import numpy as np
import pytest
from click.testing import CliRunner

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError
from semcsi.reports.paths.scheme import Paths
from semcsi.reports.paths.tables import SHIPPED, as_json, read_tables
from semcsi_console.cli import main
from semcsi_training.reports import fit
from semcsi_training.reports.likelihood import first_tables


def test_fitted_tables_beat_those_they_start_from(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "MIX", fit.MIX[:1])
    arguments = ["fit", "--users", "200", "--rounds", "2", "--out", str(tmp_path / "fitted.json")]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    (tmp_path / "first.json").write_bytes(as_json(first_tables()))

    channel = load_uma_sample().first(64).array()
    truth, scores = semcsi.eigenmodes(channel, 4, 1)[0], []
    for name in ("first.json", "fitted.json"):
        scheme = Paths(tmp_path / name)
        config = semcsi.ReportConfig(
            columns=8, rows=2, layout="3gpp", tones=52, bits=64, scheme=scheme
        )
        report = semcsi.report(channel, config)
        scores.append(np.mean(abs(np.vecdot(truth, semcsi.precoders(report), axis=2)) ** 2))
        assert report.format == scheme.format != Paths().format
    assert scores[1] > scores[0] + 0.004


@pytest.mark.parametrize(
    "spoil",
    [
        lambda tables: b"[1, 2",
        lambda tables: b'{"factors": []}',
        lambda tables: as_json(tables._replace(weights=tables.weights[1:])),
        lambda tables: as_json(tables._replace(factors=tables.factors - 1)),
        lambda tables: as_json(tables._replace(kernels=tables.kernels << 30)),
    ],
)
def test_damaged_tables_are_refused(tmp_path, spoil):
    (tmp_path / "tables.json").write_bytes(spoil(read_tables(SHIPPED)))
    with pytest.raises(InputError, match=r"tables\.json"):
        Paths(tmp_path / "tables.json")
