"""An NR downlink in Sionna, whose precoder, rank and modulation come from CSI reports.

A gNB with 32 dual-polarised ports serves UMa users with four antennas, one at a time, on 52 PRBs.
With both services running: python examples/sionna_link.py --quick
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import sionna.phy
import torch
from matplotlib.figure import Figure
from pdsch import delivered_bits

import semcsi
from semcsi.data.mimo import Band
from semcsi.data.tr38901 import Setup, draw_mimo
from semcsi.radio.mmse import layer_sinr, whiten
from semcsi.radio.subbands import eigenmodes
from semcsi.reports.cqi import measure, scheduled_rate
from semcsi.reports.ranks import best_of

PRBS, SUBCARRIERS_PER_PRB = 52, 12
SUBCARRIERS = PRBS * SUBCARRIERS_PER_PRB
CSI_RS = slice(6, None, SUBCARRIERS_PER_PRB)  # one estimate in each PRB
CONFIG = semcsi.ReportConfig(columns=8, rows=2, layout="sionna", tones=PRBS, subband=4, rank="auto")
INTERFERING_LAYERS = 2
STYLES = {"ideal": "k-", "paths": "C0o-", "eType II": "C1s--", "Type I": "C2^:"}


def feedback(client, h, noise_power, config, interference=None):
    """The lines to lift: from Sionna's channel to precoders, rank, CQI and the bits that it took.

    Args:
        h: [batch, 1, rx, 1, port, 1, subcarrier], as `cir_to_ofdm_channel` gives it.
        interference: its covariance, [batch, PRB, rx, rx].
    """
    report = client.report(  # UE
        h[..., CSI_RS], config, noise_power=noise_power, interference=interference, axes="sionna"
    )
    w = client.precoders(report)[:, 0, 0]  # gNB: [batch, subband, port, layer]
    return w, report.rank.ravel(), report.cqi.ravel(), report.bits.mean()


def ideal_feedback(h, noise_power, interference):
    """The same with each subband's exact eigenvectors, and the same rules for rank and CQI."""
    channel = h[:, 0, :, 0, :, 0, CSI_RS].numpy()
    if interference is not None:
        channel = whiten(channel, interference / noise_power + np.eye(channel.shape[1]))
    vectors, _ = eigenmodes(channel, CONFIG.subband, CONFIG.layers)
    layers = np.arange(CONFIG.layers)
    w = np.stack([vectors * (layers < rank) / rank**0.5 for rank in range(1, CONFIG.layers + 1)])
    sinr = np.stack([layer_sinr(channel, each, CONFIG.subband, noise_power) for each in w])
    best = best_of([each[..., :rank] for rank, each in enumerate(sinr, 1)]), np.arange(len(channel))
    cqi, _ = measure(sinr[best], best[0] + 1, CONFIG.subband)
    return w[best], best[0] + 1, cqi, None


def draw_channel(users, seed):
    """TR 38.843's UMa set-up, with Sionna's axes and order of ports, at a mean power of 1."""
    setup = Setup(band=Band(tones=SUBCARRIERS, stride=1))
    channel = setup.panel.to_layout(draw_mimo(setup, users, seed).array(), "sionna", 2)
    return torch.from_numpy(channel)[:, None, :, None, :, None]


def draw_interferer(h, inr_db):
    """Another cell's layers, [user, subcarrier, rx, layer], `inr_db` above a noise of 1.

    They reach each user through the next user's channel, along random directions.
    """
    other = h[:, 0, :, 0, :, 0].roll(1, dims=0)
    shape = len(h), CONFIG.ports, INTERFERING_LAYERS
    w = torch.randn(shape, dtype=h.dtype, generator=torch.Generator().manual_seed(0))
    gain = torch.einsum("urpk,upl->ukrl", other, w)
    power = gain.abs().square().sum(dim=3, keepdim=True).mean(dim=(1, 2), keepdim=True)
    return gain * (10 ** (inr_db / 10) / power).sqrt()


def transmit(h, noise_power, interferer, w, rank, cqi):
    """Each user's throughput in bit/s/Hz, from one transport block."""
    sionna.phy.config.seed = 0  # so that no scheme's result depends on what ran before it
    w = torch.tensor(w, dtype=h.dtype)
    channel = h[:, 0, :, 0, :, 0].unflatten(-1, (CONFIG.subbands, -1))
    gain = torch.einsum("urpsk,uspl->uskrl", channel, w).flatten(1, 2)
    return delivered_bits(gain / noise_power**0.5, rank, cqi, interferer) / SUBCARRIERS


def simulate(client, h, snr_db, combination, interferer=None):
    """One row of results for each scheme."""
    noise_power = 10 ** (-snr_db / 10)
    interference = None
    if interferer is not None:
        interference = noise_power * (interferer @ interferer.mH)[:, CSI_RS].numpy()

    def sent(**fields):
        return feedback(client, h, noise_power, CONFIG.replace(**fields), interference)

    etype2 = sent(scheme="etype2", combination=combination)
    reports = {
        "Type I": sent(scheme="type1"),
        "eType II": etype2,
        "paths": sent(bits=int(etype2[-1] / 2)),
        "ideal": ideal_feedback(h, noise_power, interference),
    }
    throughputs = {
        name: transmit(h, noise_power, interferer, *made[:3]) for name, made in reports.items()
    }
    for name, (_, rank, cqi, bits) in reports.items():
        # At either end of its range the CQI cannot follow the channel, so those blocks say
        # nothing about its calibration.
        judged = throughputs[name][(cqi > 0) & (cqi < 15)]
        lead = throughputs[name] - throughputs["eType II"]
        yield {
            "snr_db": snr_db,
            "scheme": name,
            "bits": bits,
            "rank": rank.mean(),
            "cqi": cqi.mean(),
            "scheduled": scheduled_rate(cqi, rank).mean(),  # the throughput if no block were lost
            "throughput": float(throughputs[name].mean()),
            "lead_error": float(lead.std() / len(lead) ** 0.5),  # standard error, paired
            "blocks": len(judged),
            "lost": int((judged == 0).sum()),
        }


def plot(rows, path):
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, style in STYLES.items():
        points = [(row["snr_db"], row["throughput"]) for row in rows if row["scheme"] == name]
        label = "paths, at half of eType II's bits" if name == "paths" else name
        axes.plot(*zip(*points, strict=True), style, label=label)
    axes.set(xlabel="SNR before precoding, dB", ylabel="throughput, bit/s/Hz", ylim=0)
    axes.set_title("UMa, 32 ports, 4 UE antennas, reported rank and CQI")
    axes.legend()
    axes.grid(alpha=0.3)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=300, help="each gets one block at each SNR")
    parser.add_argument("--snr", type=float, nargs="+", default=range(-15, 11, 5), help="dB")
    parser.add_argument("--combination", type=int, default=4, help="eType II's paramCombination")
    parser.add_argument("--inr", type=float, help="add an interferer, so many dB over the noise")
    parser.add_argument("--seed", type=int, default=7700)
    parser.add_argument("--quick", action="store_true", help="24 users at −10 dB")
    parser.add_argument("--plot", default="sionna_link.png")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    if options.quick:
        options.users, options.snr = 24, [-10]

    sionna.phy.config.device = "cpu"
    h, rows = draw_channel(options.users, options.seed), []
    interferer = None if options.inr is None else draw_interferer(h, options.inr)
    ue = os.getenv("SEMCSI_UE_URL", "http://127.0.0.1:8001")
    gnb = os.getenv("SEMCSI_GNB_URL", "http://127.0.0.1:8002")
    with semcsi.Client(ue, gnb) as client:
        for snr_db in options.snr:
            for row in simulate(client, h, snr_db, options.combination, interferer):
                rows.append(row)
                print(
                    "{snr_db:g} dB, {scheme}: {throughput:.2f} bit/s/Hz at rank {rank:.1f} and "
                    "CQI {cqi:.1f}; lost {lost} of {blocks} blocks".format(**row),
                    flush=True,
                )
    plot(rows, options.plot)
    if options.json:
        settings = {
            name: getattr(options, name) for name in ("users", "combination", "inr", "seed")
        }
        content = json.dumps(settings | {"rows": rows}, indent=1)
        options.json.write_text(content + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
