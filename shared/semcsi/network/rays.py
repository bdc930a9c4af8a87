"""One drop of users, and the TR 38.901 UMa rays from every cell to each, all drawn by Sionna."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sionna.phy.channel import tr38901
from sionna.sys import gen_tr38901_multicell_topology

from semcsi.data.tr38901 import gnb_array, ue_array
from semcsi.network.seeds import seeded
from semcsi.network.settings import Network
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, Index, Real

RINGS = {1: 0, 7: 1, 19: 2}
ANGLES = ("zod", "aod", "zoa", "aoa")


@dataclass(frozen=True)
class Rays:
    """Cluster 0 is the line of sight, which has one ray. Missing rays have no gain."""

    gains: Complex
    """[cell, user, cluster, ray, UE's polarisation, gNB's], with the patterns and the path loss."""
    angles: dict[str, Real]
    """Zenith and azimuth of departure and arrival in radians, each [cell, user, cluster, ray]."""
    delays_s: Real
    """[cell, user, cluster]."""
    strongest: Index
    """[cell, user, 2]: the clusters that spread in delay."""
    spread_s: Real
    """Of those, [cell, user]."""
    gnb_yaw: Real
    ue_yaw: Real
    velocities: Real
    """[user, 3] in m/s."""
    indoors: Index


def draw_rays(network: Network, rng: np.random.Generator) -> Rays:
    with seeded(rng):
        scenario = place_users(network, rng)
        return trace(scenario, *draw_clusters(scenario))


def place_users(network: Network, rng: np.random.Generator) -> Any:
    """Sionna's scenario, with one port of each polarisation at either end."""
    carrier_hz = network.carrier_ghz * 1e9
    topology = gen_tr38901_multicell_topology(
        "uma",
        1,
        network.users,
        carrier_hz,
        num_rings=RINGS[network.sites],
        isd=network.distance_m,
        indoor_probability=network.indoors,
        device="cpu",
    )
    # Sionna leaves the users at rest, and all facing one way.
    _, _, orientations, _, velocities, indoors, *_ = topology
    yaw, heading = torch.tensor(rng.uniform(-np.pi, np.pi, (2, network.total_users)))
    speed = torch.where(indoors[0], network.indoor_kmh, network.outdoor_kmh) / 3.6
    orientations[0, :, 0] = yaw
    velocities[0, :, 0] = speed * heading.cos()
    velocities[0, :, 1] = speed * heading.sin()

    gnb = gnb_array(Panel(1, 1, 2), carrier_hz, network.stacked, "cpu")
    ue = ue_array(2, carrier_hz, "cpu")
    scenario = tr38901.UMaScenario(
        carrier_hz, "low", ue, gnb, "downlink", device="cpu", spec_version=network.release
    )
    scenario.set_topology(*topology)
    return scenario


def draw_clusters(scenario: Any) -> tuple[Any, Any]:
    """Steps 1 to 10 of TR 38.901 §7.5: Sionna's large-scale parameters, and its rays."""
    large_scale, small_scale = tr38901.LSPGenerator(scenario), tr38901.RaysGenerator(scenario)
    large_scale.topology_updated_callback()
    small_scale.topology_updated_callback()
    lsp = large_scale()
    clusters = small_scale(lsp)
    clusters.phases = 2 * np.pi * torch.rand(*clusters.aoa.shape, 4, generator=scenario.torch_rng)
    return lsp, clusters


def trace(scenario: Any, lsp: Any, clusters: Any) -> Rays:
    """Each ray's gain, from Sionna's steps 11 and 12.

    Sionna adds up the rays of a cluster, so it is given each ray as a cluster of its own. It adds
    the line of sight to the earliest, so a cluster without power goes before the rest.
    """

    def after(first: Any, values: Any) -> Any:
        """[1, cell, user, cluster, ...] with one more cluster."""
        return torch.cat([first * torch.ones_like(values[:, :, :, :1]), values], dim=3)

    sight = {name: getattr(scenario, f"los_{name}").deg2rad() for name in ANGLES}
    angles = {name: after(sight[name][..., None, None], getattr(clusters, name)) for name in ANGLES}
    shape = angles["aoa"].shape
    each = angles | {"xpr": after(1, clusters.xpr), "phases": after(0, clusters.phases)}
    each = {name: values.flatten(3, 4).unsqueeze(4) for name, values in each.items()}
    each["powers"] = (after(0, clusters.powers) / shape[4]).repeat_interleave(shape[4], dim=3)
    # Sionna sorts its result by delay, and these keep the order.
    each["delays"] = torch.arange(shape[3] * shape[4]).float().expand_as(each["powers"])
    links = {f"los_{name}": sight[name] for name in ANGLES}
    links |= {"los": scenario.los, "distance_3d": scenario.distance_3d}
    links |= {"tx_orientations": scenario.bs_orientations}
    generator = tr38901.ChannelCoefficientsGenerator(
        scenario.carrier_frequency, scenario.bs_array, scenario.ut_array, False, device="cpu"
    )

    def from_cell(cell: int) -> Any:
        def own(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: values[:, cell, None] for name, values in fields.items()}

        topology = tr38901.Topology(
            scenario.ut_velocities, "rx", rx_orientations=scenario.ut_orientations, **own(links)
        )
        gains, _ = generator(
            1, 1.0, lsp.k_factor[:, cell, None], tr38901.Rays(**own(each)), topology
        )
        return gains.reshape(*shape[2:], 2, 2)

    gains = torch.stack([from_cell(cell) for cell in range(shape[1])])
    gains *= (10 ** (-lsp.pathloss / 20) * lsp.sf.sqrt())[0, ..., None, None, None, None]
    return Rays(
        gains=gains.to(torch.complex64).numpy(),
        angles={name: values[0].numpy() for name, values in angles.items()},
        delays_s=after(0, clusters.delays)[0].numpy(),
        strongest=clusters.strongest_cluster_indices[0].numpy() + 1,
        spread_s=scenario.get_param("cDS")[0].numpy() * 1e-9,
        gnb_yaw=scenario.bs_orientations[0, :, 0].numpy(),
        ue_yaw=scenario.ut_orientations[0, :, 0].numpy(),
        velocities=scenario.ut_velocities[0].numpy(),
        indoors=scenario.indoor[0].numpy(),
    )
