"""Random clustered channels that belong to no site."""

import numpy as np

from semcsi.data.channels import Rays, fingerprint

CLUSTERS = 3
RAYS_PER_CLUSTER = 6


def random_clusters(users: int, seed: int, spacing_hz: float = 30e3) -> Rays:
    """Three clusters of six rays in any direction, with a timing offset of −100 to 500 ns."""
    rng = np.random.default_rng([seed, 2])
    clusters, rays = (users, CLUSTERS, 1), (users, CLUSTERS, RAYS_PER_CLUSTER)
    azimuth = rng.uniform(-90, 90, clusters) + rng.normal(0, 2, rays)
    zenith = rng.uniform(60, 135, clusters) + rng.normal(0, 1, rays)
    excess = rng.exponential(200e-9, clusters).clip(max=1e-6)
    excess -= excess.min(axis=1, keepdims=True)
    seconds = rng.uniform(-100e-9, 500e-9, (users, 1, 1)) + excess + rng.exponential(10e-9, rays)
    level_db = rng.uniform(-15, 0, clusters)
    gains = 10 ** (level_db / 20) * (rng.normal(size=rays) + 1j * rng.normal(size=rays))
    azimuth, zenith = np.radians(azimuth), np.radians(zenith)
    return Rays(
        name="random clusters",
        site=fingerprint(gains[:1]),
        ids=np.arange(users),
        gains=gains.reshape(users, -1).astype(np.complex64),
        u=(np.sin(zenith) * np.sin(azimuth) / 2).reshape(users, -1),
        v=(np.cos(zenith) / 2).reshape(users, -1),
        delays=(seconds * spacing_hz).reshape(users, -1),
    )
