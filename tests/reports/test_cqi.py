import json

import numpy as np
import pytest
import sionna.phy
import torch
from hypothesis import given
from hypothesis import strategies as st
from sionna.phy.channel import AWGN
from sionna.phy.mapping import BinarySource, Demapper, Mapper

from semcsi.radio import miesm
from semcsi.reports import cqi
from semcsi.reports.cqi_fields import cqi_bits
from support import ROOT

ONE = np.array([1])


def ratio(db):
    return 10 ** (np.asarray(db, float) / 10)


def test_the_table_has_the_efficiencies_of_the_specification():
    listed = [0.1523, 0.377, 0.877, 1.4766, 1.9141, 2.4063, 2.7305, 3.3223, 3.9023, 4.5234]
    listed += [5.1152, 5.5547, 6.2266, 6.9141, 7.4063]
    efficiencies = [cqi.CQI_TABLE[index].efficiency for index in range(1, 16)]
    assert efficiencies == pytest.approx(listed, abs=1e-4)
    listed = [0.1523, 0.2344, 0.377, 0.6016, 0.877, 1.1758, 1.4766, 1.9141, 2.4063, 2.7305]
    listed += [3.3223, 3.9023, 4.5234, 5.1152, 5.5547]
    assert cqi.scheduled_rate(np.arange(1, 16), 1, "64qam") == pytest.approx(listed, abs=1e-4)
    assert cqi_bits(13) == 30


@pytest.mark.parametrize(("order", "snr_db"), [(2, -3), (4, 6), (6, 12), (8, 20)])
def test_mutual_information_is_that_of_sionnas_demapper(order, snr_db):
    sionna.phy.config.seed = 0
    bits, noise = BinarySource()([12_000 * order]), torch.tensor(10 ** (-snr_db / 10))
    llrs = Demapper("app", "qam", order)(AWGN()(Mapper("qam", order)(bits), noise), noise)
    measured = 1 - torch.nn.functional.softplus((1 - 2 * bits) * llrs).mean() / np.log(2)
    ours = np.interp(snr_db, miesm.GRID_DB, miesm.bit_information(order))
    assert ours == pytest.approx(float(measured), abs=0.01)


def test_a_flat_channel_changes_cqi_at_each_threshold():
    for margin_db, expected in (-0.01, range(15)), (0.01, range(1, 16)):
        sinr = np.tile(
            ratio(np.add(cqi.THRESHOLDS_DB["256qam"], margin_db))[:, None, None], (1, 10, 2)
        )
        wideband, by_subband = cqi.measure(sinr, np.full(15, 2), 4)
        assert wideband.tolist() == list(expected)
        assert by_subband.tolist() == [[index] * 3 for index in expected]
    assert cqi.measure(np.array([[[1e-9]], [[1e12]]]), ONE.repeat(2), 1)[0].tolist() == [0, 15]


def test_only_the_layers_that_are_sent_count():
    sinr = np.tile([ratio(10.5), 0], (2, 8, 1))
    alone, with_a_dead_layer = cqi.measure(sinr, np.array([1, 2]), 4)[0]
    assert alone == 7
    assert 1 < with_a_dead_layer <= 3


def test_a_strong_half_does_not_make_up_for_a_faded_one():
    # Half of the bits are lost, so no code rate above ½ can work, whatever the mean SINR.
    sinr = ratio([60, 60, -30, -30])[None, :, None]
    wideband, _ = cqi.measure(sinr, ONE, 2)
    assert cqi.CQI_TABLE[wideband[0]].code_rate < 0.5
    assert miesm.effective_sinr_db(sinr, ONE)[0, 0, 0] == pytest.approx(0.19, abs=0.03)


def test_subbands_are_read_through_two_bits():
    flat_db = [10.5] * 40 + [12.5, 14.5, 30, 8.7, -20]
    wideband, by_subband = cqi.measure(ratio(flat_db)[None, :, None], ONE, 1)
    assert (wideband[0], by_subband[0, -6:].tolist()) == (7, [7, 8, 9, 9, 6, 6])


@given(st.integers(0, 999), st.floats(-20, 30), st.integers(1, 4), st.integers(1, 12))
def test_more_sinr_never_lowers_the_cqi(seed, mean_db, rank, subband):
    sinr = ratio(np.random.default_rng(seed).normal(mean_db, 6, (1, 11, 4)))
    lower, higher = (cqi.measure(sinr * gain, rank * ONE, subband)[0] for gain in (1, 1.3))
    assert 0 <= lower <= higher <= 15


@pytest.mark.parametrize("table", cqi.CQI_TABLES)
def test_the_thresholds_are_the_measured_ones(table):
    rows = json.loads((ROOT / "docs/results/cqi.json").read_text())["tables"][table]
    assert list(cqi.THRESHOLDS_DB[table]) == [row["threshold_db"] for row in rows]
    for row, (order, code_rate) in zip(rows, cqi.CQI_TABLES[table].values(), strict=True):
        capacity_db = np.interp(code_rate, miesm.bit_information(order), miesm.GRID_DB)
        assert capacity_db + 0.5 < row["midpoint_db"] < capacity_db + 2.5
        assert abs(row["threshold_db"] - row["midpoint_db"]) < row["spread_db"]
        if table == "256qam":  # the other's finer steps keep its lowest thresholds further up
            assert capacity_db + 0.5 < row["threshold_db"] < capacity_db + 2.5
