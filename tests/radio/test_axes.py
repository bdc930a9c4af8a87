"""The rule for the axes of pilots, and the joining of batches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError, ShapeError
from semcsi.radio.axes import BATCH_FIRST, BATCH_LAST, find_axes, find_raw_axes
from semcsi.radio.grid import Grid
from semcsi.radio.panel import Panel
from support import BINARY, GRID, as_json, assert_error, plane_wave

COMPLEX = np.dtype(np.complex64)
BATCHES = [1, 2, 3, 43, 64, 500, 512]  # with every length that another axis can have


def read(array, axes=None):
    found = find_axes(array.shape, array.dtype, GRID, axes)
    return found.pilots(array, GRID), found.single


def reading(shape, axes=None, **options):
    try:
        found = find_axes(tuple(shape), COMPLEX, GRID, axes, **options)
    except ShapeError:
        return None
    return found.batch, found.antenna, found.frequency


@given(
    batch=st.sampled_from([1, 2, 3, 5]),
    names=st.sampled_from(BATCH_FIRST + BATCH_LAST),
    tones=st.sampled_from([43, 512]),
    paired=st.booleans(),
    units=st.lists(st.integers(1, 2), max_size=3),
)
def test_every_order_reads_alike(batch, names, tones, paired, units):
    values = np.random.default_rng(0).normal(size=(batch, 64, tones, 2)).view(complex)[..., 0]
    array = values.transpose([["batch", "antenna", "pilot"].index(n) for n in names.split(",")])
    if paired:
        array = np.stack([array.real, array.imag], -1)
    for axis in units:
        array = np.expand_dims(array, axis)
    for axes in {names, None if names in BATCH_FIRST else names}:
        pilots, single = read(array, axes)
        np.testing.assert_allclose(pilots, values[..., :: 12 if tones == 512 else 1], rtol=1e-6)
        assert not single


@given(st.lists(st.sampled_from([1, 1, 2, 43, 52, 64, 64, 512]), min_size=2, max_size=6))
def test_the_reading_does_not_depend_on_the_batch_size(sample):
    assert len({reading([batch, *sample]) for batch in BATCHES}) == 1


@pytest.mark.parametrize("sample", [(64, 52), (1, 64, 1), (64, 1), (1, 43), (43, 1), (2, 64, 43)])
def test_a_batch_on_another_grid_is_refused_at_any_size(sample):
    assert [reading([batch, *sample]) for batch in BATCHES] == [None] * len(BATCHES)


@pytest.mark.parametrize("shape", [(64, 43), (43, 64), (512, 64)])
def test_only_two_dimensions_are_single(shape):
    assert read(np.ones(shape, complex))[1]
    assert read(np.ones((*shape, 2)))[1]
    assert read(
        np.ones(shape, complex), "batch," + ("antenna,pilot", "pilot,antenna")[shape[0] != 64]
    )[1]


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((64, 43, 100), "antenna,pilot,batch"),
        ((64, 43, 1), "antenna,pilot,batch"),
        ((43, 64, 100, 1), "pilot,antenna,batch"),
        ((512, 1, 1, 64), "pilot,antenna"),
        ((1, 5, 1, 1, 64, 1, 512), "batch,antenna,pilot"),
    ],
)
def test_a_batch_that_is_not_first_gets_the_line_to_add(shape, axes):
    with pytest.raises(ShapeError, match=f'add axes="{axes}"'):
        find_axes(shape, COMPLEX, GRID)
    assert find_axes(shape, COMPLEX, GRID, axes).samples * 64 in (
        np.prod(shape) // 43,
        np.prod(shape) // 512,
    )


def test_matlab_may_have_the_batch_at_either_end_but_not_both():
    assert reading((100, 64, 43), either_end=True) == (0, 1, 2)
    assert reading((43, 64, 100), either_end=True) == (2, 1, 0)
    assert reading((64, 43), either_end=True) == (None, 0, 1)
    for shape in [(43, 64, 512), (43, 64, 43), (64, 43, 64), (512, 64, 43)]:
        with pytest.raises(ShapeError, match=r"ambiguous; set axes to batch,.* or .*,batch"):
            find_axes(shape, COMPLEX, GRID, either_end=True)


def test_a_batch_that_is_last_is_not_taken_for_a_simulators_tones():
    assert find_axes((43, 1, 64, 512), COMPLEX, GRID, "pilot,antenna,batch").layout(None) == "3gpp"


def test_antennas_come_first_on_a_grid_with_as_many_tones():
    assert find_axes((5, 64, 64), COMPLEX, Grid(subcarriers=64, pilot_spacing=4)).antenna == 1


@pytest.mark.parametrize("axes", [None, "antenna,pilot,batch"])
def test_raw_bytes_with_the_batch_last_need_their_order(axes):
    with pytest.raises(ShapeError, match="order=F"):
        find_raw_axes((64, 43, 100), GRID, axes, None)
    assert find_raw_axes((64, 43, 100), GRID, axes, "F").names == "antenna,pilot,batch"
    assert find_raw_axes((512, 64, 43), GRID, None, None).samples == 512


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((3, 1, 1, 1, 64, 1, 43), "sionna"),
        ((3, 1, 1, 64, 1, 43), "sionna"),
        ((3, 1, 64, 43), "deepmimo"),
    ],
)
def test_a_simulators_shape_needs_its_layout(encoder, decoder, shape, layout):
    waves = (
        Panel.of(GRID).to_layout(np.tile(plane_wave(3, 13), (3, 1, 1)), layout, 1).reshape(shape)
    )
    for values in (waves, np.stack([waves.real, waves.imag], -1)):
        with pytest.raises(InputError, match=f'add layout="{layout}"'):
            encoder.encode(values)
        assert decoder.beam(encoder.encode(values, layout=layout)).tolist() == [61] * 3
    assert encoder.encode(waves.reshape(3, 64, 43)).layout == "3gpp"


@pytest.mark.parametrize(
    ("shape", "dtype", "text"),
    [
        ((32, 43), complex, r"shape \[32, 43\]; this model takes \[64, 43\]"),
        ((64, 5, 43), complex, "at most one batch axis"),
        ((500, 64, 52), complex, "another grid, use reports"),
        ((1, 1, 2, 1, 64, 1, 512), complex, "2 UE antennas.*semcsi.report"),
        ((1, 2, 64, 43), complex, "2 UE antennas.*semcsi.report"),
        ((8, 1, 1, 1, 64, 14, 512), complex, "14 OFDM symbols; pass one"),
        ((0, 64, 43), complex, "empty"),
        ((64, 43), float, "is real"),
        ((64, 43, 2), bool, "not bool"),
    ],
)
def test_other_shapes_are_refused(shape, dtype, text):
    with pytest.raises(InputError, match=text):
        find_axes(shape, np.dtype(dtype), GRID)


def test_http_follows_the_same_rule(ue, gnb, client):
    def post(values, query, order="C"):
        shape = ",".join(map(str, values.shape))
        content = values.astype("<c8").tobytes(order)
        return ue.post(f"/v1/encode?shape={shape}{query}", content=content, headers=BINARY)

    def beams(reply):
        return gnb.post("/v1/beam", json=reply.json()).json()["beam"]

    last = np.repeat(plane_wave(3, 13)[..., None], 3, axis=2)
    assert_error(ue.post("/v1/encode", json={"pilots": as_json(last)}), 422, "add axes=")
    assert_error(post(last, "&axes=antenna,pilot,batch", "F"), 422, "order=F")
    assert beams(post(last, "&order=F", "F")) == [61] * 3
    assert beams(post(last[..., 0], "&order=F", "F")) == 61
    assert beams(post(last, "&order=C&axes=antenna,pilot,batch")) == [61] * 3

    deepmimo = last.transpose(2, 0, 1)[:, None]
    assert_error(post(deepmimo, ""), 422, 'add layout="deepmimo"')
    assert_error(ue.post("/v1/encode", json={"pilots": as_json(deepmimo)}), 422, "add layout=")
    assert_error(post(deepmimo.swapaxes(0, 1), "&layout=deepmimo"), 422, "3 UE antennas")
    with pytest.raises(InputError, match="add layout="):
        client.encode(deepmimo)


def test_named_axes_without_rx_are_one_antenna_in_python_and_rest(ue):
    h = load_uma_sample().first(8).array()[:, 0]
    fields = {"columns": 8, "rows": 2, "layout": "3gpp", "tones": 52, "scheme": "type1"}
    config = semcsi.ReportConfig(**fields)
    expected = semcsi.report(h[:, None], config).payload
    assert semcsi.report(h.T, config, axes="tone,port,user").payload == expected
    query = fields | {"shape": "8,32,52", "axes": "batch,port,tone"}
    reply = ue.post("/v1/report", params=query, content=h.tobytes(), headers=BINARY)
    assert reply.json()["payload"] == expected


def test_a_channel_may_be_a_tensor_or_a_list_of_them():
    torch = pytest.importorskip("torch")  # `make lowest` has none
    channel, noise = load_uma_sample().first(2).array(), [0.5, 2.0]
    # NumPy refuses a tensor with gradients, as it does one on a GPU.
    tensor = torch.tensor(channel.conj(), requires_grad=True).conj()
    listed = [noise[0], torch.tensor(noise[1], requires_grad=True)]
    config = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, scheme="type1")
    report = semcsi.report(list(tensor), config, noise_power=listed)
    assert report.to_json() == semcsi.report(channel, config, noise_power=noise).to_json()
    np.testing.assert_equal(semcsi.eigenmodes(tensor, 4, 2), semcsi.eigenmodes(channel, 4, 2))
    with pytest.raises(ShapeError, match="not a rectangular array"):
        semcsi.report([tensor[0], tensor[1, :2]], config)
