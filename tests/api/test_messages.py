"""Feedback and reports are indexed, split, joined, written and read alike."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import semcsi
from semcsi.api import wire
from semcsi.errors import InputError, ModelMismatchError
from semcsi.radio.types import from_pairs

CONFIG = semcsi.ReportConfig(columns=2, rows=2, layout="3gpp", tones=12, scheme="type1")
CHANNEL = from_pairs(np.random.default_rng(0).normal(size=(20, 2, 8, 12, 2)))


@pytest.fixture(params=["floats", "payload", "report"])
def make(request, encoder, pilots):
    """The message of some of 20 samples."""
    if request.param == "report":
        return lambda index: semcsi.report(CHANNEL[index], CONFIG, noise_power=1)
    bits = 32 if request.param == "payload" else None
    return lambda index: encoder.encode(pilots[index], bits=bits)


@pytest.mark.parametrize("index", [0, -1, slice(3, 4), slice(2, 9, 3), [5, 1]], ids=str)
def test_a_part_is_the_message_of_those_samples(make, index):
    part, expected = make(slice(None))[index], make(index)
    assert part.shape == expected.shape
    for name, value in expected.fields().items():
        assert type(part.fields()[name]) is type(value)
        if name in ("embedding", "power_db"):
            np.testing.assert_allclose(part.fields()[name], value, atol=1e-3)
        else:
            np.testing.assert_equal(part.fields()[name], value)


def test_parts_and_single_samples_join_to_the_whole(make):
    whole = make(slice(None))
    assert [len(part) for part in whole.split(7)] == [7, 7, 6]
    for parts in (whole.split(7), whole, [whole[0], whole[1:]]):
        assert type(whole).join(parts).to_json() == whole.to_json()


@pytest.mark.parametrize("index", [0, slice(1), slice(None)], ids=str)
def test_a_message_survives_json_and_pickling(make, index):
    sent = make(index)
    for received in (
        wire.read_message(wire.dumps(sent.fields())),
        type(sent).from_json(json.loads(json.dumps(sent.to_json()))),
        pickle.loads(pickle.dumps(sent)),
    ):
        assert (type(received), received.to_json()) == (type(sent), sent.to_json())


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"colour": 1}, "unknown field 'colour'"),
        ({"payload": 7}, "needs `payload`"),
        ({"payload": [7], "embedding": None}, "hex text|unknown field"),
    ],
)
def test_what_the_ue_did_not_send_is_refused(make, change, text):
    with pytest.raises(InputError, match=text):
        wire.read_message(wire.dumps(make(0).fields() | change))


def test_only_parts_of_one_kind_are_joined(encoder, pilots):
    floats, bits = encoder.encode(pilots), encoder.encode(pilots, bits=32)
    report = semcsi.report(CHANNEL, CONFIG)
    for parts, error, text in [
        ([floats, replace(floats, model_id="other")], ModelMismatchError, "part 1 has other"),
        ([floats, encoder.encode(pilots, layout="sionna")], InputError, "different layout"),
        ([bits, encoder.encode(pilots, bits=64)], InputError, "different bits"),
        ([floats, replace(bits, bits=None)], InputError, "different content"),
        ([replace(floats, power_db=None), floats], InputError, "different power_db"),
        ([report, replace(report, config=CONFIG.replace(rank=2))], ModelMismatchError, "rank"),
        ([report, semcsi.report(CHANNEL, CONFIG, noise_power=1)], InputError, "different cqi"),
    ]:
        with pytest.raises(error, match=text):
            type(parts[0]).join(parts)
    with pytest.raises(InputError, match="no feedback"):
        semcsi.Feedback.join([])


@pytest.mark.parametrize(("start", "end"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_json_may_be_nested_up_to_the_limit(start, end):
    def nested(depth):
        return b"[[]," + start * (depth - 1) + b"0" + end * (depth - 1) + b"]"

    assert len(wire.loads(nested(wire.MAX_DEPTH))) == 2
    for depth in (wire.MAX_DEPTH + 1, 5000, 500_000):
        with pytest.raises(semcsi.InputError, match="nested too deeply"):
            wire.loads(nested(depth))
