import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import semcsi
from semcsi.data.clusters import random_clusters
from semcsi.data.sample import load_sample
from semcsi.errors import BundleError, InputError, ModelMismatchError
from semcsi.evaluation.metrics import aligned_nmse
from semcsi.feedback.bundle import SHIPPED
from semcsi.feedback.payload import PayloadFormat
from semcsi.radio.codebook import beam_powers
from semcsi.radio.noise import add_noise
from semcsi.radio.power import normalize
from support import GRID, SIZES, match, noisy_pilots, plane_wave, refused


@pytest.mark.parametrize("bits", SIZES)
def test_every_beam_of_the_codebook_survives(encoder, decoder, bits):
    waves = np.array([plane_wave(*divmod(beam, 16), delay=beam / 400) for beam in range(256)])
    feedback = encoder.encode(waves, bits=bits)
    assert decoder.beam(feedback).tolist() == list(range(256))
    gains = abs(np.einsum("bmn,bm->bn", waves, decoder.precoder(feedback))) ** 2
    np.testing.assert_allclose(gains, 64, rtol=1e-4)


@pytest.mark.parametrize("bits", SIZES)
def test_the_beam_is_the_sweeps_at_low_snr(encoder, decoder, bits):
    noisy = noisy_pilots(300, -5.0)
    swept = beam_powers(normalize(noisy), GRID).argmax(axis=1)
    assert (decoder.beam(encoder.encode(noisy, bits=bits)) == swept).all()


@pytest.mark.parametrize("model", ["default", "paper"])
@pytest.mark.parametrize("scale", [1e-12, 1e6, 1e-22, 1e30])
def test_scale_changes_only_the_power(model, scale):
    pilots = noisy_pilots(20, 20.0)
    encoder, decoder = semcsi.Encoder(model), semcsi.Decoder(model)
    before, after = encoder.encode(pilots), encoder.encode(pilots * scale)
    assert (decoder.beam(before) == decoder.beam(after)).all()
    power = np.mean(abs(pilots.astype(complex) * scale) ** 2, axis=(1, 2))
    np.testing.assert_allclose(after.power_db, 10 * np.log10(power), atol=1e-3)
    rebuilt = np.mean(abs(decoder.csi(after).astype(complex)) ** 2, axis=(1, 2))
    np.testing.assert_allclose(rebuilt, power, rtol=1e-3)


@pytest.mark.parametrize("bits", SIZES)
def test_power_db_leaves_out_the_noise(encoder, decoder, bits):
    clean = load_sample().subset(200, 0).pilots(GRID).astype(complex)
    for snr_db, typical in ((-5, 0.35), (0, 0.35), (5, 0.55), (10, 0.45), (np.inf, 0.001)):
        noisy = add_noise(clean, snr_db, np.random.default_rng(0))
        csi = decoder.csi(encoder.encode(noisy, bits=bits)).astype(complex)
        error_db = abs(10 * np.log10((abs(csi) ** 2).sum((1, 2)) / (abs(clean) ** 2).sum((1, 2))))
        assert np.median(error_db) < typical
        assert np.quantile(error_db, 0.99) < 1


@pytest.mark.parametrize("taps", [1, 8, 43])
def test_a_rayleigh_channel_is_not_taken_for_noise(encoder, taps):
    gains = np.random.default_rng(0).normal(size=(50, 64, taps, 2)) @ [1, 1j]
    channel = np.fft.fft(gains, 43)
    power_db = 10 * np.log10(np.mean(abs(channel) ** 2, axis=(1, 2)))
    np.testing.assert_allclose(encoder.encode(channel).power_db, power_db, atol=1e-3)


@pytest.mark.parametrize("angle", [0.05, 1.0, np.pi])
def test_a_common_phase_changes_nothing(encoder, angle):
    pilots = noisy_pilots(100)
    for bits in SIZES:
        before, after = (
            encoder.encode(pilots * turn, bits=bits) for turn in (1, np.exp(1j * angle))
        )
        if bits is None:
            same = abs(before.embedding - after.embedding).max(axis=1) < 1e-3
        else:
            same = np.equal(before.payload, after.payload)
        assert same.sum() >= 99  # one may fall the other way in a near tie


@pytest.mark.parametrize("bits", [None, 64, 128])
@pytest.mark.parametrize(
    "paths",
    [
        [(1, 3, 13, 0), (0.8, 9, 2, 0.7)],
        [(0.8, 3, 13, 0), (1, 9, 2, 0.7)],
        [(1, 3, 13, 0), (0.7, 5, 14, 0.83)],
        [(0.6, 3, 13, -0.05), (1, 5, 14, 0.5)],
        [(1, 3, 13, 0.86), (0.7, 5, 14, 0.9)],
        [(1, 3, 13, 0), (0.7, 5, 14, 0.4), (0.6, 1, 12, 0.8)],
        [(0.7, 3, 13, 0), (1, 5, 14, 0.4), (0.6, 1, 12, 0.8)],
        [(0.7, 3, 13, 0), (0.6, 5, 14, 0.4), (1, 1, 12, 0.8)],
    ],
    ids=str,
)
def test_an_echo_in_the_cyclic_prefix_is_right_between_the_pilots(encoder, decoder, bits, paths):
    paths = paths if bits else sorted(paths)[-2:]
    channel = sum(gain * plane_wave(*place, GRID.all_subcarriers) for gain, *place in paths)
    csi = decoder.csi(encoder.encode(channel[:, ::12], bits=bits), subcarriers="all")
    cosines = np.array([match(*pair) for pair in zip(csi.T, channel.T, strict=True)])
    assert cosines.mean() > max(0.88, cosines[::12].mean() - 0.01)


@pytest.mark.parametrize("bits", [None, 32, 64, 128])
def test_paths_that_arrive_together_have_rank_one(encoder, decoder, bits):
    def rank(lag):
        channel = plane_wave(3, 13, 0) + 0.8 * plane_wave(9, 2, lag)
        return decoder.rank(encoder.encode(channel, bits=bits))

    assert rank(0) == 1 < rank(0.05)


def two_clean_paths(latest):
    rng = np.random.default_rng(1)

    def path(delay):
        return np.exp(2j * np.pi * rng.random()) * plane_wave(*rng.uniform(0, 16, 2), delay)

    lags, gains = rng.uniform(0, latest, 300), rng.uniform(0.3, 1, 300)
    pairs = zip(lags, gains, strict=True)
    return np.array([path(0) + gain * path(lag) for lag, gain in pairs], np.complex64)


@pytest.mark.parametrize("bits", [None, 64, 128])
def test_any_two_clean_paths_are_rebuilt(encoder, decoder, bits):
    channels = two_clean_paths(latest=0.8)
    csi = decoder.csi(encoder.encode(channels, bits=bits))
    assert aligned_nmse(channels, csi, timed=False).max() < 0.16


def test_two_paths_from_anywhere_that_arrive_together_have_rank_one(encoder, decoder):
    assert (decoder.rank(encoder.encode(two_clean_paths(latest=0))) == 1).mean() > 0.98


@pytest.mark.parametrize("first_delay", [0.0, -0.02, -0.11, 0.3])
def test_csi_holds_between_the_pilots(encoder, decoder, first_delay):
    users = random_clusters(100, 1)
    users = replace(
        users, delays=users.delays - users.delays.min(1, keepdims=True) + first_delay / 12
    )
    clean = users.response(GRID, GRID.all_subcarriers)
    feedback = encoder.encode(add_noise(clean[..., ::12], 10.0, np.random.default_rng(0)))
    everywhere = aligned_nmse(clean, decoder.csi(feedback, subcarriers="all")).mean()
    on_pilots = aligned_nmse(clean[..., ::12], decoder.csi(feedback)).mean()
    assert 10 * np.log10(everywhere / on_pilots) < 0.5


@pytest.mark.parametrize("bits", [64, 128])
def test_a_payload_is_timed_from_its_first_path(encoder, decoder, bits):
    def two_paths(start):
        return sum(g * plane_wave(p, 1, start + d, GRID.all_subcarriers) for g, p, d in paths)

    paths = (1, 3, 0), (0.6, 5, -0.05)
    csi = decoder.csi(encoder.encode(two_paths(0.4), bits=bits), subcarriers="all")
    assert match(csi, two_paths(0)) > 0.95


@given(st.integers(0, 2**32), st.sampled_from([1e-3, 0.3, 1e3]))
def test_any_input_gives_an_embedding_that_the_decoder_takes(encoder, decoder, seed, sparsity):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(4, 64, 43, 2)) * (rng.random((4, 64, 43, 1)) < sparsity)
    values[:, seed % 64, seed % 43] = 1
    for bits in SIZES:
        assert np.isfinite(decoder.csi(encoder.encode(values, bits=bits))).all()


@pytest.mark.parametrize("bits", SIZES)
def test_feedback_does_not_depend_on_the_batch(encoder, bits):
    many = noisy_pilots(100)
    together = encoder.encode(many, bits=bits)
    for index, sample in enumerate(many):
        alone = encoder.encode(sample, bits=bits)
        assert (alone.payload, alone.power_db) == (
            together[index].payload,
            together[index].power_db,
        )
        np.testing.assert_array_equal(alone.embedding, together[index].embedding)


def test_rounding_the_embedding_to_bytes_leaves_the_beam(encoder, decoder):
    feedback = encoder.encode(load_sample().subset(1000, 0).pilots(GRID))
    low, high = np.array(encoder.manifest.embedding_range).T
    rounded = low + (high - low) / 255 * np.rint(255 * (feedback.embedding - low) / (high - low))
    assert (decoder.beam(replace(feedback, embedding=rounded)) == decoder.beam(feedback)).all()


def test_candidates_start_with_the_beam(encoder, decoder, pilots):
    feedback = encoder.encode(pilots)
    beams, scores = decoder.candidates(feedback, 256)
    assert (beams[:, 0] == decoder.beam(feedback)).all()
    assert (np.sort(beams) == np.arange(256)).all()
    assert (scores[:, 0] == 0).all()
    assert (np.diff(scores) <= 0).all()


def test_torch_tensors_in_any_form(encoder, pilots):
    tensor = torch.tensor(
        pilots.conj().transpose(0, 2, 1), dtype=torch.complex128, requires_grad=True
    )
    feedback = encoder.encode(tensor.mH)
    np.testing.assert_array_equal(feedback.embedding, encoder.encode(pilots).embedding)


def test_feedback_may_be_made_of_tensors(encoder, decoder, pilots):
    sent = encoder.encode(pilots)
    # NumPy refuses a tensor with gradients, as it does one on a GPU.
    embedding, power_db = (
        torch.tensor(values, requires_grad=True) for values in (sent.embedding, sent.power_db)
    )
    made = semcsi.Feedback(sent.model_id, sent.layout, power_db, embedding)
    np.testing.assert_array_equal(decoder.csi(made), decoder.csi(sent))
    one = semcsi.Feedback(sent.model_id, sent.layout, power_db[0], embedding[0])
    assert one.to_json() == sent[0].to_json()


@pytest.mark.parametrize(
    ("value", "text"),
    [(np.nan, "NaN"), (np.inf, "Inf"), (1e60, "too large"), (0, "all zero"), (1e-42, "rescale")],
)
def test_a_bad_sample_is_named(encoder, pilots, value, text):
    bad = pilots.astype(complex)
    bad[17, ... if abs(value) < 1 else 3] = value
    with pytest.raises(InputError, match=f"sample 17 .*{text}"):
        encoder.encode(bad)


def test_foreign_feedback_names_its_bundle(decoder, pilots):
    with pytest.raises(ModelMismatchError, match="--model paper"):
        decoder.beam(semcsi.Encoder("paper").encode(pilots))


@given(st.lists(st.integers(0, 12), min_size=1, max_size=12).filter(sum), st.randoms())
def test_fields_are_packed_most_significant_first(widths, random):
    fields = [random.randrange(2**width) for width in widths]
    layout = PayloadFormat([("field", width) for width in widths])
    payloads = layout.pack(np.array([fields, fields]))
    written = "".join(f"{x:0{width}b}" for x, width in zip(fields, widths, strict=True) if width)
    assert f"{int(payloads[1], 16):0{4 * len(payloads[1])}b}" == written + "0" * (-len(written) % 4)
    assert layout.unpack([p.upper() for p in payloads]).tolist() == [fields, fields]


def test_a_payload_that_ends_inside_a_hex_digit():
    layout = PayloadFormat([("beam", 8), ("rest", 3)])
    assert layout.pack(np.array([[200, 7]])) == ["c8e"]
    assert layout.unpack(["c8e"]).tolist() == [[200, 7]]
    with pytest.raises(InputError, match="sample 1 has over 11 bits"):
        layout.unpack(["c8e", "c8f"])


@pytest.mark.parametrize("layout", ["3gpp", "sionna"])
def test_subband_precoders_are_those_that_are_scored(encoder, decoder, pilots, layout):
    feedback = encoder.encode(pilots, bits=128, layout=layout)
    precoders, csi = decoder.precoder(feedback, subbands=True), decoder.csi(feedback)
    assert precoders.shape == (len(pilots), 64, 11)
    for subband in range(11):
        strongest = np.linalg.svd(csi[..., 4 * subband : 4 * subband + 4])[0][..., 0]
        gains = abs(np.einsum("bm,bm->b", strongest, precoders[..., subband]))
        np.testing.assert_allclose(gains, 1, atol=1e-4)
    assert match(decoder.precoder(feedback[3], subbands=True), precoders[3]) > 0.9999


@pytest.mark.parametrize("model", ["default", "default-0.1.0"])
def test_analog_values_are_wrapped_or_clipped(model, pilots):
    decoder, sent = semcsi.Decoder(model), semcsi.Encoder(model).encode(pilots)
    for sign in (1, -1):
        turned = replace(
            sent, embedding=sent.embedding + sign * np.array([16, 32, 1, 32, 16, 2, 5, 0])
        )
        assert (decoder.beam(turned) == decoder.beam(sent)).all()
        assert match(decoder.csi(turned), decoder.csi(sent)) > 0.9999
    loud, limit = sent.embedding.copy(), sent.embedding.copy()
    loud[::2, 7], loud[1::2, 7], limit[::2, 7], limit[1::2, 7] = 5, -1, 3, 0
    clipped, expected = (decoder.csi(replace(sent, embedding=x)) for x in (loud, limit))
    np.testing.assert_array_equal(clipped, expected)


def test_the_papers_analog_values_are_clipped(pilots):
    decoder, sent = semcsi.Decoder("paper"), semcsi.Encoder("paper").encode(pilots)
    noisy = sent.embedding + np.random.default_rng(0).normal(size=(len(pilots), 8))
    clipped, expected = (
        decoder.csi(replace(sent, embedding=x)) for x in (noisy, noisy.clip(-1, 1))
    )
    np.testing.assert_allclose(clipped, expected, atol=1e-2 * abs(expected).max())


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e6, -200])
def test_what_is_no_embedding_is_refused(encoder, decoder, pilots, value):
    feedback = encoder.encode(pilots)
    feedback.embedding[4, 1] = value
    with pytest.raises(InputError, match="value 1 of sample 4"):
        decoder.beam(feedback)


@pytest.mark.parametrize("task", ["beam", "precoder", "csi", "rank"])
@pytest.mark.parametrize("given", [{"embedding": [0] * 8}, ([0] * 8, 0.0), np.zeros(8)])
def test_the_decoder_says_what_it_takes(decoder, task, given):
    with pytest.raises(InputError, match=f"takes a semcsi.Feedback.*got {type(given).__name__}"):
        getattr(decoder, task)(given)


@given(st.one_of(st.text(), st.binary(max_size=17).map(bytes.hex)))
def test_any_payload_is_decoded_or_refused(decoder, text):
    feedback = semcsi.Feedback(decoder.manifest.model_id, "3gpp", payload=text)
    if len(text) in (4, 8, 16, 32) and set(text.lower()) <= set("0123456789abcdef"):
        assert decoder.beam(feedback) == int(text[:2], 16)
        assert np.mean(abs(decoder.csi(feedback)) ** 2) == pytest.approx(1, rel=1e-3)
    else:
        with pytest.raises(InputError):
            decoder.beam(feedback)


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(SHIPPED / "default", tmp_path / "copy")


def test_each_half_needs_only_its_own_files(bundle, pilots, decoder):
    for path in bundle.glob("*.onnx"):
        if not path.name.startswith("encoder"):
            path.unlink()
    assert len(decoder.beam(semcsi.Encoder(bundle).encode(pilots, bits=32))) == len(pilots)
    with pytest.raises(BundleError, match=r"beam\.onnx"):
        semcsi.Decoder(bundle)


def test_a_folder_with_a_shipped_name_is_ambiguous(bundle, monkeypatch, encoder):
    monkeypatch.chdir(bundle.rename(bundle.with_name("paper")).parent)
    with pytest.raises(BundleError, match=r"ambiguous.*\./paper"):
        semcsi.Encoder("paper")
    assert semcsi.Encoder("./paper").manifest.model_id == encoder.manifest.model_id
    assert semcsi.Encoder(SHIPPED / "paper").manifest.recipe == "paper"


def test_a_damaged_graph_stops_the_service(bundle):
    with (bundle / "csi-64.onnx").open("ab") as stream:
        stream.write(b"\0")
    assert "csi-64.onnx does not match its checksum" in refused("serve", "gnb", "--model", bundle)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"format": 2}, "format 2"),
        ({"grid": {"rows": 4}}, "do not match"),
        ({"bits": "x"}, "bits"),
        ({"site_specific": True, "training": []}, "lists no run"),
    ],
)
def test_a_damaged_manifest(bundle, change, text):
    path = bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change), "utf-8")
    with pytest.raises(BundleError, match=text):
        semcsi.Encoder(bundle)


def test_shipped_bundles_are_small_and_name_no_paths():
    files = [path.read_bytes() for path in SHIPPED.glob("*/*")]
    current = [path for name in ("default", "paper") for path in (SHIPPED / name).iterdir()]
    assert sum(path.stat().st_size for path in current) < 10e6
    assert sum(map(len, files)) < 20e6  # with those of 0.1.0, which stored feedback needs
    assert not any(
        b"site-packages" in content or b"semcsi_training" in content for content in files
    )
