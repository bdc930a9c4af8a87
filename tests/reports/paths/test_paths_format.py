"""docs/paths.md specifies the bits: a decoder written from that page agrees with ours."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_decoder import Decoder

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.reports.paths.formats import CHANNEL, PRECODERS
from semcsi.reports.paths.scheme import Paths

PATHS = Paths()
TABLES = {format: json.loads(format.shipped.read_bytes()) for format in (CHANNEL, PRECODERS)}


def assert_both_decode_alike(payload, array, tones, layers, objective):
    columns, rows, polarisations = array
    channel = objective == "channel"
    config = semcsi.ReportConfig(
        columns=columns,
        rows=rows,
        polarisations=polarisations,
        layout="3gpp",
        tones=tones,
        subband=tones if channel else 1,
        objective=objective,
        **{"receivers" if channel else "rank": layers},
    ).model_copy(update={"bits": len(payload)})
    ours = (
        PATHS.decode_channel([payload], config)[0].T
        if channel
        else PATHS.decode([payload], config)[0]
    )
    tables = TABLES[CHANNEL if channel else PRECODERS]
    plain = Decoder(payload, tables, (columns, rows, tones), polarisations, layers, objective)
    np.testing.assert_allclose(ours, plain.result(), atol=1e-5 * abs(ours).max())
    return plain


@settings(max_examples=150)
@given(
    st.sampled_from([(8, 2, 2), (8, 2, 1), (2, 1, 2), (8, 1, 1)]),
    st.sampled_from([1, 13]),
    st.integers(1, 4),
    st.sampled_from(["rate", "sgcs", "channel"]),
    st.integers(13, 300),
    st.integers(0, 2**32),
)
def test_any_bits(array, tones, layers, objective, bits, seed):
    payload = "".join(np.random.default_rng(seed).choice(["0", "1"], bits))
    assert_both_decode_alike(payload, array, tones, layers, objective)


@pytest.mark.parametrize("digit", "01")
@pytest.mark.parametrize("objective", ["rate", "channel"])
def test_the_first_and_last_payloads(objective, digit):
    assert_both_decode_alike(digit * 200, (8, 2, 2), 13, 4, objective)


@pytest.mark.parametrize("objective, layers", [("rate", 2), ("sgcs", 3), ("channel", 4)])
def test_real_reports(objective, layers):
    channel = load_uma_sample().first(2).array()[..., ::4]
    config = semcsi.ReportConfig(
        columns=8,
        rows=2,
        layout="3gpp",
        tones=13,
        subband=1,
        rank=2,
        objective=objective,
        bits=1024,
    ).replace(rank=layers)
    for payload in PATHS.encode(channel, config):
        assert len(assert_both_decode_alike(payload, (8, 2, 2), 13, layers, objective).paths) > 10


def test_a_band_so_wide_that_bins_are_joined():
    payload = "".join(np.random.default_rng(0).choice(["0", "1"], 300))
    assert len(assert_both_decode_alike(payload, (8, 1, 1), 3276, 1, "channel").paths) > 2
