"""The compiled algebra, against LAPACK."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from semcsi.radio.mmse import layer_sinr
from semcsi.radio.modes import orthonormal, strongest_modes
from semcsi.radio.subbands import by_subband, eigenmodes

SEEDS = st.integers(0, 999)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*shape, 2)).astype("f").view("F")[..., 0]


def gram(columns):
    return columns.conj().swapaxes(-1, -2) @ columns


@given(SEEDS, st.integers(1, 4), st.integers(1, 40), st.integers(1, 12), st.integers(1, 6))
def test_modes_are_lapacks_whatever_the_rank_of_the_channel(seed, rx, ports, subband, paths):
    channel = np.einsum(
        "kr,kp,kt->rpt", normal(seed, paths, rx), normal(1, paths, ports), normal(2, paths, 13)
    )[None]
    count = min(4, ports)
    vectors, powers, _ = strongest_modes(by_subband(channel, subband), count)
    _, true = eigenmodes(channel.astype(complex), subband, count)
    rows = by_subband(channel, subband).reshape(*powers.shape[:2], -1, ports)
    assert np.allclose(powers, true, atol=1e-5 * true.max())
    assert np.allclose(gram(vectors), np.eye(count), atol=1e-5)
    assert np.allclose(
        gram(rows @ vectors), true[..., None] * np.eye(count), atol=1e-4 * true.max()
    )
    assert not powers[..., paths:].any()


def test_equal_eigenvalues_and_empty_subbands():
    channel = np.zeros((1, 4, 4, 3), "F")
    channel[0, :, :, 1] = np.eye(4)
    vectors, powers, _ = strongest_modes(by_subband(channel, 1), 4)
    assert powers[0].tolist() == [[0] * 4, [1] * 4, [0] * 4]
    assert np.allclose(gram(vectors[0, 1]), np.eye(4))
    assert not vectors[0, ::2].any()
    public, _ = eigenmodes(channel, 1, 2)
    assert np.array_equal(public[0, 0], public[0, 1])


@given(SEEDS, st.integers(4, 9), st.sampled_from([0, 1, 1j]), st.booleans())
def test_a_dependent_layer_gets_a_direction_that_rounding_does_not_move(
    seed, ports, factor, sparse
):
    first = np.eye(ports)[:, :1] if sparse else normal(seed, ports, 1)
    layers = first * [1, factor, factor, factor]
    result = orthonormal(layers)
    assert np.allclose(gram(result), np.eye(4), atol=1e-5)
    assert np.allclose(orthonormal(layers * (1 + 1e-7 * normal(0, ports, 4))), result, atol=1e-4)


@given(SEEDS, st.integers(1, 4), st.integers(1, 4), st.floats(-6, 3))
def test_sinr_is_that_of_the_mmse_filter(seed, rx, layers, log_noise):
    channel, precoders = normal(seed, 1, rx, 6, 1), normal(seed + 1, 1, 1, 6, layers)
    gain, noise = channel[0, :, :, 0].astype(complex) @ precoders[0, 0], 10**log_noise
    filters = np.linalg.solve(gain @ gain.conj().T + noise * np.eye(rx), gain).conj().T
    heard = abs(filters @ gain) ** 2
    rest = (heard * (1 - np.eye(layers))).sum(axis=1) + noise * (abs(filters) ** 2).sum(axis=1)
    sinr = layer_sinr(channel, precoders, 1, noise)[0, 0]
    assert np.allclose(sinr, heard.diagonal() / rest, rtol=1e-3)
