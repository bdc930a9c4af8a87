"""The standard's indices both ways, and the two parts of CSI."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_standard import (
    CONFIGS,
    TWO_LAYER_PMI,
    TWO_LAYERS,
    bit_string,
    configured,
    noise,
    stored,
)

import semcsi
from semcsi.errors import InputError
from support import ROOT

CASES = ROOT.parent / "shared" / "data" / "pmi" / "cases.jsonl"
from_indices = semcsi.Report.from_indices

TWO_LAYER_INDICES = {
    "i11": [1, 2],
    "i12": 16,
    "i16": [3, 0],
    "i17": [[[0, 1, 0, 1], [0, 0, 1, 0]], [[0, 0, 1, 0], [1, 0, 0, 0]]],
    "i18": [1, 2],
    "i23": [[15, 13], [11, 15]],
    "i24": [[[0, 7, 0, 7], [0, 0, 5, 0]], [[0, 0, 7, 0], [6, 0, 0, 0]]],
    "i25": [[[0, 0, 0, 4], [0, 0, 8, 0]], [[0, 0, 0, 0], [1, 0, 0, 0]]],
}
TYPE_I, TYPE_I_INDICES = configured(subbands=3, rank=2), {"i11": 30, "i12": 5, "i13": 3}


@pytest.mark.skipif(not CASES.exists(), reason="needs the cases of an independent implementation")
def test_another_implementations_indices_give_its_precoders_and_widths():
    cases = list(map(json.loads, CASES.read_text("utf-8").splitlines()))
    assert cases
    for case in cases:
        array, given = (case["N1"], case["N2"]), case["indices"]
        settings = case["N3"], case["rank"], case.get("combination")
        report = from_indices(configured(array, *settings, precoders_per_cqi=case.get("R")), given)
        w = semcsi.precoders(report, as_specified=True)[case["subbands"]]
        assert np.allclose(w, np.array(case["real"]) + 1j * np.array(case["imag"]), atol=1e-5)

        part2 = semcsi.indices(report)["part2"]
        assert len(part2) == sum(case["bits"].values())
        if case["codebook"] == "etype2":
            weaker = [min(pair) for pair in given["k1"]]
            given = given | {"i11": given["q1"] * (4 if case["N2"] > 1 else 1) + given["q2"]}
            given |= {"i23": weaker}
        for name in ("i11", "i12", "i13", "i18", "i23", "i15", "i16"):
            if bits := case["bits"].get(name):
                values = np.ravel(given[name])
                assert part2[:bits] == "".join(f"{v:0{bits // len(values)}b}" for v in values)
                part2 = part2[bits:]


def test_the_indices_and_parts_of_a_pmi_worked_from_the_specification():
    count, *part2 = TWO_LAYER_PMI.values()
    parts = {"rank": 2, "part1": count, "part2": bit_string(*part2)}
    report = stored("etype2-2", TWO_LAYERS, *TWO_LAYER_PMI.values())
    assert semcsi.indices(report) == TWO_LAYER_INDICES | parts
    assert from_indices(TWO_LAYERS, TWO_LAYER_INDICES).payload == report.payload


def test_part_1_is_the_rank_the_cqi_and_the_count():
    quality = {"rank": 2, "cqi": 9, "subband_cqi": [9, 10, 11, 8, 9]}
    report = from_indices(TWO_LAYERS.replace(rank="auto"), TWO_LAYER_INDICES | quality)
    named = semcsi.indices(report)
    assert named["part1"] == bit_string("01", "1001", "00 01 10 11 00", "100")
    assert len(named["part1"] + named["part2"]) == report.bits + report.cqi_bits

    quality = {"rank": 2, "cqi": 3, "subband_cqi": [2, 3, 5], "i2": [0, 0, 1]}
    report = from_indices(TYPE_I.replace(rank="auto", max_rank=2), TYPE_I_INDICES | quality)
    named = semcsi.indices(report)
    assert named["part1"] == bit_string("1", "0011", "11 00 10")
    assert named["part2"] == bit_string("11110 101 11", "0 1", "0")

    wideband = from_indices(TYPE_I.replace(subband=3), TYPE_I_INDICES | {"i2": 1, "cqi": 3})
    assert semcsi.indices(wideband)["part1"] == "0011"


def test_a_stored_report_gives_the_standards_parts():
    # Under `auto`, etype2-1 gave K_NZ one bit too few at rank 1.
    config = configured((2, 1), subbands=8, rank="auto", combination=1)  # M = 2, K0 = 2
    part2 = bit_string("00 0 1111 110", "1000 100", "111 0100 0")
    report = stored("etype2-1", config, "00", "1", part2)
    named = semcsi.indices(report)
    assert (named["part1"], named["part2"]) == (bit_string("00", "01"), part2)
    assert np.allclose(semcsi.precoders(from_indices(config, named)), semcsi.precoders(report))


@given(CONFIGS, st.booleans(), st.sampled_from([(), (3,), (2, 1)]), st.integers(0, 99))
def test_a_report_goes_to_indices_and_back(config, auto, shape, seed):
    config = config.replace(rank="auto", max_rank=config.rank) if auto else config
    levels = 10 ** np.random.default_rng(seed).uniform(-3, 1, shape)
    channel = noise(seed, *shape, 4, config.ports, config.tones)
    report = semcsi.report(channel, config, noise_power=levels if auto else None)
    named = json.loads(json.dumps(semcsi.indices(report)))
    assert from_indices(config, named).to_json() == report.to_json()
    lengths = [len(sample["part1"] + sample["part2"]) for sample in np.ravel(named)]
    assert lengths == np.ravel(report.bits + (report.cqi_bits or 0)).tolist()


def test_matlabs_numbers_and_the_names_of_the_elements_are_read():
    config = configured((2, 1), subbands=4, combination=2)  # one layer and one delay
    named = semcsi.indices(semcsi.report(noise(0, 2, 4, 4), config))
    bare = {name: np.squeeze(named[name]) * 1.0 for name in ("i17", "i18", "i23", "i24", "i25")}
    renamed = {"k1": bare.pop("i23"), "k2": bare.pop("i24"), "c": bare.pop("i25")}
    report = from_indices(config, bare | renamed | {"q1": named["i11"][0]})
    assert semcsi.indices(report) == named


def changed(name, place, value):
    values = np.array(TWO_LAYER_INDICES[name])
    values[place] = value
    return {name: values.tolist()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"i11": [4, 0]}, "i11 has 4, and must be from 0 to 3"),
        ({"i11": 6}, r"i11 has shape \[\]; it must be \[q1 and q2\]"),
        ({"q1": 1}, "i11 and q1 are the same index"),
        ({"i12": 28}, "i12 is 28, and must be from 0 to 27"),
        ({"i12": -1}, "i12 is -1"),
        ({"i12": 1.5}, "i12 must hold whole numbers"),
        ({"i12": True}, "i12 must hold whole numbers"),
        ({"i12": 10**30}, "i12 must hold whole numbers"),
        ({"i12": None}, "i12 is missing"),
        ({"i13": 0}, "unknown index 'i13'"),
        ({"i15": 1}, "i15 is 1, and must be from 0 to 0"),
        ({"i16": [4, 0]}, "i16 has 4"),
        ({"i16": [3]}, r"i16 has shape \[1\]; it must be \[layer\] = \[2\]"),
        ({"i17": [[1], [1, 0]]}, "i17 is ragged"),
        (changed("i17", 0, 1), "i17 gives a layer 8 coefficients; K0 is 4"),
        ({"i18": [0, 2]}, "i18 names a coefficient that the bitmap i17 leaves out"),
        (changed("i23", (0, 1), 0), "i23 has 0, and must be from 1 to 15"),
        (changed("i23", (0, 0), 14), "i23 must be 15 on the polarisation that i18 names"),
        (changed("i24", (0, 0, 1), 6), "i24 must be 7 for the coefficient that i18 names"),
        (changed("i24", (0, 0, 0), 1), "i24 must be 0 where the bitmap i17 is 0"),
        (changed("i25", (0, 0, 1), 1), "i25 must be 0 for the coefficient that i18 names"),
        (changed("i25", (0, 0, 3), 16), "i25 has 16"),
        ({"rank": 3}, "rank is 3, but this configuration has rank 2"),
        ({"cqi": 16}, "cqi is 16"),
        ({"cqi": 5, "subband_cqi": [5, 5, 5, 5, 8]}, "subband_cqi has 8, and must be from 4 to 7"),
    ],
)
def test_indices_that_the_standard_does_not_have_are_refused_by_name(change, cause):
    with pytest.raises(InputError, match=f"sample 1: {cause}"):
        from_indices(TWO_LAYERS, [TWO_LAYER_INDICES, TWO_LAYER_INDICES | change])


def test_all_layers_together_have_at_most_twice_k0_coefficients():
    config = configured((2, 1), subbands=4, rank=3, combination=2)  # M = 1, K0 = 2
    bitmap = np.array([[1, 1, 0, 0]] * 3)
    named = {"q1": 0, "i17": bitmap, "i18": [0] * 3, "i23": [[15, 15]] * 3}
    with pytest.raises(InputError, match="i17 has 6 coefficients in all; 2·K0 is 4"):
        from_indices(config, named | {"i24": 7 * bitmap, "i25": 0 * bitmap})


@pytest.mark.parametrize(
    ("config", "named", "cause"),
    [
        (TYPE_I, TYPE_I_INDICES | {"i2": [0, 1, 2]}, "i2 has 2, and must be from 0 to 1"),
        (TYPE_I, TYPE_I_INDICES | {"i2": [0, 1]}, r"\[subband\] = \[3\]"),
        (TYPE_I.replace(rank=3), TYPE_I_INDICES, "i11 is 30, and must be from 0 to 15"),
        (TYPE_I.replace(rank="auto"), TYPE_I_INDICES, "rank is missing"),
        (TYPE_I, [], "indices is empty"),
        (TYPE_I, [[{}], {}], "must be a dict"),
        (TYPE_I, "i11", "must be a dict"),
        (TYPE_I.replace(scheme="paths"), {}, "paths has no indices"),
    ],
)
def test_what_is_no_type1_pmi_is_refused(config, named, cause):
    with pytest.raises(InputError, match=cause):
        from_indices(config, named)
