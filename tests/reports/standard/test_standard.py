"""The standard's codebooks, against values worked from TS 38.214 and TS 38.212."""

import itertools
import os
import subprocess
import sys
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError
from semcsi.evaluation import metrics
from semcsi.evaluation.bundles import codebooks
from semcsi.radio.mmse import layer_sinr, rate
from semcsi.radio.modes import strongest_modes
from semcsi.radio.subbands import by_subband, eigenmodes
from semcsi.reports.scheme import find_scheme
from semcsi.reports.standard import fields, type1_codebook
from semcsi.reports.standard.beams import ARRAYS, LARGE_ARRAYS
from semcsi.reports.standard.etype2 import ETypeII
from semcsi.reports.standard.type1 import TypeI
from support import GRID, plane_wave


def configured(array=(8, 2), subbands=13, rank=1, combination=None, **more):
    """eType II if there is a combination, and else Type I."""
    settings = {"layout": "3gpp", "tones": subbands, "subband": 1} | more
    return semcsi.ReportConfig(
        columns=array[0],
        rows=array[1],
        rank=rank,
        scheme="etype2" if combination else "type1",
        combination=combination,
        **settings,
    )


def bit_string(*parts):
    return "".join(parts).replace(" ", "")


def decoded(config, *parts):
    return find_scheme(config.scheme).decode([bit_string(*parts)], config)[0]


def stored(format, config, *parts):
    """A report as 0.2.0 wrote it."""
    bits = bit_string(*parts)
    payload = f"{int('1' + bits + '0' * (-len(bits) % 4), 2):x}"[1:]
    fields = config.model_dump(exclude_none=True, exclude={"precoders_per_cqi"})
    return semcsi.Report.from_json({"format": format, "config": fields, "payload": payload})


def turn(cycles):
    return np.exp(2j * np.pi * cycles)


def beam(array, across, up):
    """v(l, m), with an oversampling of 4."""
    return np.kron(
        *(turn(k * np.arange(n) / (4 * n)) for n, k in zip(array, (across, up), strict=True))
    )


def normalised(*layers):
    """From each layer's parts, top to bottom."""
    matrix = np.stack([np.concatenate(parts) for parts in layers], axis=1)
    return matrix / np.linalg.norm(matrix, axis=0) / len(layers) ** 0.5


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal((*shape, 2), np.float32).view("c8")[..., 0]


def sgcs(vectors, precoders):
    """For each layer."""
    unit = precoders / np.linalg.norm(precoders, axis=-2, keepdims=True)
    return (np.abs((vectors.conj() * unit).sum(axis=-2)) ** 2).mean(axis=(0, 1))


@pytest.fixture(scope="module")
def uma():
    return load_uma_sample().first(100).array()


TWO_LAYERS = configured((4, 2), subbands=5, rank=2, combination=2)  # L = 2, M = 2, K0 = 4
TWO_LAYER_PMI = {
    "K_NZ": "100",  # 5
    "i11": "01 10",
    "i12": "10000",  # C(6, 2) + C(1, 1): beams 1 and 6
    "i18": "01 10",
    "i23": "1101 1011",
    "i16": "11 00",  # delays 0 and 1; delays 0 and 4
    # Delay 0 with the layers in turn, then delay 4 of layer 2, then delay 1 of layer 1.
    "group 1": "111 0100 00100110 1000 00",
    "group 2": "110 101 0001 1000 10",
}


def test_an_etype2_pmi_worked_from_the_specification():
    a, b = beam((4, 2), 5, 2), beam((4, 2), 9, 6)
    expected = [
        normalised(
            (b, 0.5**0.5 * (1j * b - 0.5 * a * turn(t / 5))),
            (0.5 * 0.5**0.5 * turn(1 / 16) * a * turn(4 * t / 5), a),
        )
        for t in range(5)
    ]
    assert np.allclose(decoded(TWO_LAYERS, *TWO_LAYER_PMI.values()), expected, atol=1e-6)


def test_above_19_precoders_the_delays_lie_in_a_window():
    config = configured((2, 1), subbands=20, combination=1)  # R = 2, so M = 3
    # M_initial = −2. Delays 2 and 19 are numbers 2 and 5, so i16 is C(3, 2) + C(0, 1) = 3.
    bits = "01 11 0 1111 100 0011", "0100 0010 000", "111 0000 0"
    a, b = beam((2, 1), 3, 0), beam((2, 1), 7, 0)
    expected = [normalised((b, a * turn(19 * t / 20))) for t in range(20)]
    assert np.allclose(decoded(config, *bits), expected, atol=1e-6)


def test_the_first_format_keeps_its_own_window():
    config = configured((2, 1), subbands=20, combination=1)  # M = 5 there
    # M_initial = −3. Delays 2, 6, 17 and 19 are places 2, 6, 7 and 9, so i16 is
    # C(7, 4) + C(3, 3) + C(2, 2) = 37.
    bits = "001 11 0 1111 0111 0100101", "0100 0000 0000 0010 000", "111 0000 0"
    a, b = beam((2, 1), 3, 0), beam((2, 1), 7, 0)
    expected = [normalised((b, a * turn(17 * t / 20))) for t in range(20)]
    report = stored("etype2-1", config, *bits)
    assert np.allclose(semcsi.precoders(report), expected, atol=1e-6)
    with pytest.raises(InputError, match="etype2-1 with more than 19 precoders"):
        semcsi.indices(report)


def test_with_two_precoders_to_a_subband_the_sizes_are_those_of_the_subbands(uma):
    config = configured(rank=2, combination=4, tones=106, subband=4)
    assert (config.subbands, config.precoders_per_cqi, config.cqi_subbands) == (27, 2, 14)
    assert ETypeII().largest_pmi(config) == 318
    assert config.replace(tones=76).precoders_per_cqi == 1
    report = semcsi.report(uma[:4].repeat(2, axis=3)[..., :100], config.replace(tones=100))
    assert report.format.startswith("etype2-2/") and report.bits.max() == 318 + 5


@pytest.mark.parametrize(
    ("start", "size", "starts"),
    [
        (0, 17, [0, 4, 8, 12, 16]),
        (1, 20, [0, 3, 7, 11, 15, 19]),
        (4, 16, [0, 4, 8, 12]),
        (6, 15, [0, 2, 6, 10, 14]),
    ],
)
def test_a_short_subband_has_one_precoder_or_two(start, size, starts):
    # TS 38.214 §5.2.2.2.5, for subbands of 8 PRBs and a bandwidth part from PRB `start`.
    band = {"tones": size, "subband": 4, "precoders_per_cqi": 2, "first_subband": 8 - start}
    config = configured((2, 1), combination=2, **band)
    assert config.starts.tolist() == starts
    report = semcsi.report(noise(0, 2, 4, size), config, noise_power=1)
    assert len(semcsi.precoders(report)) == len(starts)
    assert len(report.subband_cqi) == -(-(start + size) // 8)


def test_the_count_of_coefficients_is_as_wide_as_the_highest_allowed_rank_needs():
    config = configured(rank="auto", combination=4, tones=52, subband=4)
    reports = [
        semcsi.report(np.ones((1, 32, 52), complex), each, noise_power=1)
        for each in (config, config.replace(max_rank=2), config.replace(max_rank=1))
    ]
    parts = [semcsi.indices(report)["part1"] for report in reports]
    # RI; a wideband CQI and 13 offsets; K_NZ = 2, of 2·K0 = 32 or K0 = 16.
    assert [(part[:-35], part[-5:]) for part in parts[:2]] == [("00", "00001"), ("0", "00001")]
    assert (len(parts[2]), parts[2][-4:]) == (34, "0001")
    by_hand = semcsi.Report(reports[0].format, config, "065b58fa5e954000007e080")
    assert semcsi.indices(by_hand)["rank"] == 1
    assert np.allclose(abs(semcsi.precoders(by_hand).sum(axis=1)) ** 2, [32, 0, 0, 0])


def test_coefficients_that_cancel_leave_the_strongest_beam():
    config = configured((2, 1), subbands=8, combination=1)  # M = 2, K0 = 2
    # One beam has 1 at delay 0 and −1 at delay 1, so subband 0 would be 0 / 0.
    precoders = decoded(config, "1 00 0 1111 110", "1000 100", "111 1000 0")
    assert np.allclose(precoders[0, :, 0], [0.5**0.5, 0.5**0.5, 0, 0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"K_NZ": "000"}, "K_NZ is 1, and rank 2 has 2 to 8"),
        ({"i12": "11100"}, "i12 is 28, and must be below 28"),
        ({"i23": "0000 1011"}, "reserved"),
        ({"i18": "00 10"}, "i18 names a coefficient"),
        ({"group 2": "110 101 0001 1000 11"}, "has 6 ones, and K_NZ is 5"),
        ({"group 1": "111 0100 10101010 0000 00"}, "a layer 5 coefficients; K0 is 4"),
        ({"group 2": "110"}, "end before i24"),
        ({"more": "0000"}, "its fields take 65"),
        ({"more": "1"}, "its fields take 65"),
    ],
)
def test_a_pmi_that_the_standard_does_not_have_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        decoded(TWO_LAYERS, *(TWO_LAYER_PMI | change).values())


@pytest.mark.parametrize(
    ("rank", "sizes"),
    [(1, [62, 91, 111, 168, 225, 279]), (2, [113, 169, 207, 319, 431, 539])],
)
def test_the_largest_pmi(uma, rank, sizes):
    for combination, size in enumerate(sizes, 1):
        config = configured(rank=rank, combination=combination, tones=52, subband=4)
        assert ETypeII().largest_pmi(config) == size
        count_bits = int(np.ceil(np.log2(rank * [4, 8, 8, 16, 24, 28][combination - 1])))
        assert semcsi.report(uma[:8], config).bits.max() == size + count_bits


def test_subsets_are_numbered_as_in_the_standard():
    # Its formula gives the highest number to the first subset in dictionary order.
    for index, members in enumerate(reversed(list(itertools.combinations(range(7), 3)))):
        assert fields.subset_index(np.array(members), 7) == index
        assert fields.subset(np.array(index), 7, 3).tolist() == list(members)
    assert fields.subset(np.array(comb(64, 6) - 1), 64, 6).tolist() == list(range(6))


def test_type1_pmis_worked_from_the_specification():
    a, b = beam((8, 2), 30, 5), beam((8, 2), 6, 5)
    # Subband 2 is sent before subband 1.
    expected = [normalised((a, phase * a)) for phase in (1j, -1, -1j)]
    assert np.allclose(
        decoded(configured(subbands=3), "11110 101", "01 11 10"), expected, atol=1e-6
    )
    two = decoded(configured(subbands=1, rank=2), "11110 101 11 1")
    assert np.allclose(two, normalised((a, 1j * a), (b, -1j * b)), atol=1e-6)

    a, b = beam((3, 2), 2, 7), beam((3, 2), 6, 3)
    three = decoded(configured((3, 2), 1, rank=3), "0010 111 10 0")
    assert np.allclose(three, normalised((a, a), (b, b), (a, -a)), atol=1e-6)

    v, theta = beam((4, 2), 9, 1), turn(3 / 8)
    layers = [(v, t * v, p * v, p * t * v) for p in (1j, -1j) for t in (theta, -theta)]
    four = decoded(configured(subbands=1, rank=4), "1001 001 11 1")
    assert np.allclose(four, normalised(*layers), atol=1e-6)

    assert np.allclose(decoded(configured((1, 1), 1), "11") * 2**0.5, [[1], [-1j]])
    assert np.allclose(decoded(configured((1, 1), 1, rank=2), "1") * 2, [[1, 1], [1j, -1j]])
    assert [TypeI().largest_pmi(configured(rank=r)) for r in (1, 2, 3, 4)] == [34, 23, 22, 22]


@pytest.mark.parametrize("array", ARRAYS)
def test_every_type1_precoder_has_orthogonal_layers(array):
    for rank in (1, 2, 3, 4):
        w = type1_codebook.codebook_for(*array, rank).precoders
        assert np.allclose(w.conj().mT @ w, np.eye(rank) / rank, atol=1e-6)


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_type1_finds_what_trying_every_precoder_finds(uma, rank):
    channel, every = uma[:6, ..., ::20], type1_codebook.codebook_for(8, 2, rank).precoders
    every = every.reshape(-1, *every.shape[-3:])  # [i1, i2, port, layer]
    channel = channel / np.sqrt((np.abs(channel) ** 2).mean(axis=(1, 2, 3), keepdims=True))
    config = configured(subbands=3, rank=rank)

    gain = np.einsum("urpt,ijpl->uijtrl", channel, every, optimize=True)
    for noise_power in (None, 0.01):
        level = noise_power or 1.0
        errors = np.linalg.inv(np.eye(rank) + gain.conj().mT @ gain / level).diagonal(0, -2, -1)
        best = (-np.log2(errors.real)).sum(axis=-1).max(axis=2).mean(axis=2).max(axis=1)
        w = semcsi.precoders(semcsi.report(channel, config))
        if noise_power:  # as under `auto`
            modes = strongest_modes(by_subband(channel, 1), 4)._replace(noise=np.full(6, level))
            w = TypeI().decode(TypeI().encode_modes(modes, config), config)
        assert rate(layer_sinr(channel, w, 1, level)).mean() >= 0.995 * best.mean()

    vectors, _ = eigenmodes(channel, 1, rank)
    cosines = np.abs(np.einsum("utpl,ijpl->uijtl", vectors.conj(), every, optimize=True)) ** 2
    best = cosines.sum(axis=-1).max(axis=2).mean(axis=2).max(axis=1).mean()
    found = semcsi.precoders(semcsi.report(channel, config.replace(objective="sgcs")))
    assert sgcs(vectors, found).mean() == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (configured((5, 1), combination=1), r"\(5, 1\).*5.2.2.2.1-2"),
        (configured((2, 8), combination=1), r"\(2, 8\).*5.2.2.2.5a-1"),
        (configured(combination=1, polarisations=1), "polarisations=2"),
        (configured((2, 1), combination=3), "at least 8 ports.*§5.2.2.2.5"),
        (configured((4, 3), combination=7), "at least 32 ports.*§5.2.2.2.5"),
        (configured(rank=3, combination=8), "rank 1 or 2.*§5.2.2.2.5"),
        (configured(subbands=4, rank=3, combination=1), "too few for rank 3.*§5.2.2.2.5"),
        (configured(subbands=38, combination=1), "at most 37.*5.2.1.4-2"),
        (configured(subbands=20, combination=1, precoders_per_cqi=1), "at most 19.*5.2.1.4-2"),
        (configured(subbands=20, combination=7), "precoders_per_cqi=1.*§5.2.2.2.5"),
        (configured(combination=8, precoders_per_cqi=2), "precoders_per_cqi=1.*§5.2.2.2.5"),
        (configured(precoders_per_cqi=2), "precoders_per_cqi=1.*§5.2.1.4"),
        (configured(tones=76, subband=4, first_subband=1), "20 subbands.*5.2.1.4-2"),
        (configured((16, 4)), r"\(16, 4\).*5.2.2.2.1-1"),
        (configured(subbands=20), "at most 19.*5.2.1.4-2"),
    ],
)
def test_a_configuration_that_the_standard_does_not_allow_is_refused(config, cause):
    with pytest.raises(InputError, match=cause):
        semcsi.report(noise(0, 4, config.ports, config.tones), config)


def test_auto_keeps_to_the_allowed_ranks_unless_max_rank_asks_for_more(uma):
    config = configured(rank="auto", combination=7, tones=52, subband=4)
    assert set(semcsi.report(uma[:4], config, noise_power=0).rank) == {2}
    with pytest.raises(InputError, match=r"rank 1 or 2, not 3.*§5.2.2.2.5"):
        config.replace(max_rank=3)


def allowed(config):
    try:
        find_scheme(config.scheme).check(config)
    except InputError:
        return False
    return True


CONFIGS = st.builds(
    configured,
    st.sampled_from(ARRAYS + LARGE_ARRAYS),
    st.integers(1, 37),
    st.integers(1, 4),
    st.sampled_from([None, None, *range(1, 9)]),
    objective=st.sampled_from(["rate", "sgcs"]),
    precoders_per_cqi=st.sampled_from([None, None, 2]),
).filter(allowed)


@given(CONFIGS, st.integers(0, 99))
def test_any_channel_makes_a_legal_report_that_does_not_depend_on_its_batch(config, seed):
    channel = noise(seed, 5, 4, config.ports, config.tones)
    channel[1] = 1  # Rank 1, flat, and exactly one beam.
    channel[2] = np.eye(4, config.ports)[..., None]  # Every beam ties.
    channel[3, :, config.ports // 2 :] = 0  # One polarisation.
    channel[4, ..., 1:] = 0  # One subband.
    report = semcsi.report(channel, config)
    w = semcsi.precoders(report, as_specified=True)
    assert np.allclose((np.abs(w) ** 2).sum(axis=2), 1 / config.rank, atol=1e-5)
    assert report.bits.max() <= find_scheme(config.scheme).ue.largest_pmi(config) + 8
    assert semcsi.report(channel[0], config).payload == report.payload[0]


@given(CONFIGS, st.data())
def test_damaged_bits_give_finite_precoders_or_an_input_error(config, data):
    named = semcsi.indices(semcsi.report(noise(0, 4, config.ports, config.tones), config))
    bits = list(named["part1"] + named["part2"])
    for place in data.draw(st.lists(st.integers(0, len(bits) - 1), max_size=4)):
        bits[place] = "10"[int(bits[place])]
    for payload in "".join(bits), data.draw(st.text("01", max_size=len(bits) + 4)):
        try:
            w = decoded(config, payload)
        except InputError:
            continue
        assert np.linalg.norm(w, axis=(1, 2)) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("subbands", [13, 21, 37])
@pytest.mark.parametrize("combination", [2, 6])
def test_etype2_finds_its_own_codewords_at_any_phases(subbands, combination):
    t = np.arange(subbands) / subbands
    a, b = beam((8, 2), 6, 1), beam((8, 2), 18, 5)
    first = np.outer(a, turn(0 * t)) + 0.5j * np.outer(b, turn(-2 * t))
    vector = np.concatenate([first, 0.25 * np.outer(b, turn(3 * t))])
    channel = vector.conj() * turn(np.random.default_rng(0).random(subbands))
    report = semcsi.report(channel[None, None], configured((8, 2), subbands, 1, combination))
    assert sgcs(eigenmodes(channel[None, None], 1, 1)[0], semcsi.precoders(report)) > 0.999


def low_rank_channels():
    """[sample, rx, 32, 13] of rank 1 or 2: exact beams, which tie, and fading."""
    ramp = turn(np.arange(13) * 2 / 13)
    waves = [np.tile(beam((8, 2), *place), 2) for place in ((0, 0), (6, 1), (2.5, 0.5), (9.3, 2.1))]
    flat = [np.outer(wave, np.ones(13)) for wave in waves]
    one_port = np.outer(np.eye(32)[0], np.ones(13))
    single = [*flat, flat[1] + flat[2] * ramp, one_port, *noise(1, 2, 32, 13)]
    rank_1 = noise(2, 8, 4, 1, 1) * np.array(single)[:, None]
    return np.concatenate([rank_1, rank_1 + noise(3, 8, 4, 1, 1) * noise(4, 8, 1, 32, 13)])


def low_rank_payloads(channels):
    configs = [
        configured(rank=rank, combination=combination, objective=objective)
        for rank in (3, 4)
        for combination in (None, 1, 6)
        for objective in ("rate", "sgcs")
    ]
    return [semcsi.report(channels, config).payload for config in configs]


def test_rounding_does_not_decide_the_layers_that_a_channel_lacks():
    channels = low_rank_channels()
    expected = low_rank_payloads(channels)
    assert low_rank_payloads(channels * 0.37 * turn(0.2)) == expected
    code = "from test_standard import *; print(low_rank_payloads(low_rank_channels()))"
    # OpenBLAS's oldest x86-64 kernels sum in another order, and fuse nothing.
    other = {"OPENBLAS_CORETYPE": "Prescott", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | other)
    assert printed.decode().strip() == str(expected)


@pytest.mark.parametrize("combination", [2, 5])
def test_layers_that_a_channel_lacks_cost_the_others_nothing(combination):
    channel = low_rank_channels()[:8, ..., :4]  # on 4 subbands, every rank has one delay
    vectors = eigenmodes(channel, 1, 1)[0]
    configs = [configured((8, 2), 4, rank, combination) for rank in (1, 3)]
    alone, filled = (
        semcsi.precoders(semcsi.report(channel, config), as_specified=True) for config in configs
    )
    assert sgcs(vectors, filled[..., :1]) == pytest.approx(sgcs(vectors, alone), abs=0.005)
    assert (np.linalg.matrix_rank(filled, tol=1e-3) == 3).all()


@pytest.mark.parametrize("objective", ["rate", "sgcs"])
def test_subbands_that_were_not_measured_take_no_part(uma, objective):
    channel, measured = uma[:40].copy(), np.isin(np.arange(13), [0, 1, 6, 12], invert=True)
    gapped = channel * measured.repeat(4)
    vectors = eigenmodes(channel, 4, 2)[0][:, measured]

    def captured(channel, combination):
        config = configured(
            rank=2, combination=combination, objective=objective, subband=4, tones=52
        )
        w = semcsi.precoders(semcsi.report(channel, config))[:, measured]
        return (np.abs(vectors.conj().mT @ w) ** 2).sum(axis=(2, 3)).mean()

    for combination in (None, 1, 4):
        assert captured(gapped, combination) >= captured(channel, combination) - 0.002


def test_the_quality_of_the_etype2_search(uma):
    vectors, _ = eigenmodes(uma, 4, 2)
    # What a slower search reached on these users, which tried 6 rotations × 3 starts × 5 rounds.
    for combination, least in {1: [0.7815, 0.6391], 6: [0.9205, 0.8637]}.items():
        config = configured(rank=2, combination=combination, tones=52, subband=4)
        for_rate, for_sgcs = (
            semcsi.precoders(semcsi.report(uma, config.replace(objective=objective)))
            for objective in ("rate", "sgcs")
        )
        assert (sgcs(vectors, for_sgcs) > least).all()
        rates = [rate(layer_sinr(uma, w, 4, 1.0)).mean() for w in (for_rate, for_sgcs)]
        assert rates[0] > rates[1]


def test_single_polarised_bit_counts():
    assert codebooks.type_i_bits(GRID) == 10
    settings = (2, 2, 2), (3, 4, 4), (6, 5, 9), (12, 6, 19)
    sizes = [codebooks.ETypeIIStyle(*setting).bits(GRID) for setting in settings]
    assert sizes == [31, 62, 128, 256]


def test_single_polarised_codebooks_are_exact_on_their_own_words():
    first, second = plane_wave(2.5, 7.5, 0)[:, :11], plane_wave(8.5, 1.5, 3 / 11)[:, :11]
    found = codebooks.type_i(first[None], GRID)
    assert metrics.sgcs(first[None] / 8, found) == pytest.approx(1, abs=1e-5)
    phases = np.exp(1j * np.random.default_rng(0).uniform(0, 7, 11))
    vectors = metrics.unit_columns(((first + 0.5j * second) * phases)[None])
    found = codebooks.ETypeIIStyle(2, 2, 2)(vectors, GRID)
    assert metrics.sgcs(vectors, found) == pytest.approx(1, abs=1e-5)
    assert codebooks.best_etype_ii(vectors, GRID, 32).bits(GRID) <= 32
    assert codebooks.best_etype_ii(vectors, GRID, 8) is None


def test_the_single_polarised_setting_is_chosen_against_the_clean_vectors():
    clean = np.tile(plane_wave(2.5, 7.5, 0)[:, :11] / 8, (8, 1, 1))
    noisy = metrics.unit_columns(clean + 0.1 * noise(0, *clean.shape))
    assert codebooks.best_etype_ii(noisy, GRID, 64).beams > 1
    assert codebooks.best_etype_ii(noisy, GRID, 64, clean).beams == 1
