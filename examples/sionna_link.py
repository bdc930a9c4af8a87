"""A closed loop over CDL-C in Sionna: estimate, encode, decode, precode, count block errors.

With both services running: python examples/sionna_link.py
"""

import argparse
import os

import sionna.phy
import torch
from matplotlib.figure import Figure
from sionna.phy.channel import AWGN, cir_to_ofdm_channel, subcarrier_frequencies
from sionna.phy.channel.tr38901 import CDL, PanelArray
from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder
from sionna.phy.mapping import BinarySource, Demapper, Mapper

import semcsi
from semcsi.radio.codebook import beam_powers, codebook
from semcsi.radio.grid import Grid
from semcsi.radio.layout import from_layout, to_layout

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--blocks", type=int, default=300, help="for each SNR")
parser.add_argument("--snr", type=float, nargs="+", default=list(range(-14, -1)), help="dB")
parser.add_argument("--plot", default="sionna_link.png")
options = parser.parse_args()

sionna.phy.config.seed, sionna.phy.config.device = 0, "cpu"
CARRIER_HZ, SUBCARRIERS, BITS_PER_SYMBOL, CODE_RATE = 3.5e9, 512, 4, 0.5
grid = Grid()
ue, gnb = (PanelArray(n, n, "single", "V", "omni", CARRIER_HZ) for n in (1, 8))
cdl = CDL("C", 100e-9, CARRIER_HZ, ut_array=ue, bs_array=gnb, direction="downlink")
coded_bits = SUBCARRIERS * BITS_PER_SYMBOL
encoder = LDPC5GEncoder(int(CODE_RATE * coded_bits), coded_bits)
decoder, awgn = LDPC5GDecoder(encoder, num_iter=10), AWGN()
mapper, demapper = Mapper("qam", BITS_PER_SYMBOL), Demapper("app", "qam", BITS_PER_SYMBOL)
client = semcsi.Client(
    os.getenv("SEMCSI_UE_URL", "http://127.0.0.1:8001"),
    os.getenv("SEMCSI_GNB_URL", "http://127.0.0.1:8002"),
)


def matched(channel):
    return channel.conj() / channel.norm(dim=1, keepdim=True)


def swept(pilots):
    """The baseline: the UE tries every beam on its pilots."""
    best = beam_powers(from_layout(pilots.numpy(), grid, "sionna"), grid).argmax(axis=1)
    return torch.from_numpy(to_layout(codebook(grid)[best].conj(), grid, "sionna"))


def block_error_rate(channel, precoder, noise):
    gain = (channel * precoder).sum(dim=1)
    bits = BinarySource()([len(gain), encoder.k])
    received = awgn(gain * mapper(encoder(bits)), noise)
    decoded = decoder(demapper(received / gain, noise / gain.abs() ** 2))
    return (decoded != bits).any(dim=1).float().mean().item()


throughput = {}
for snr_db in options.snr:
    noise = 10 ** (-snr_db / 10)  # for each antenna, before beamforming
    frequencies = subcarrier_frequencies(SUBCARRIERS, 30e3)
    h = cir_to_ofdm_channel(frequencies, *cdl(options.blocks, 1, 1.0), normalize=True)
    estimate = awgn(h[..., :: grid.pilot_spacing], noise)  # least squares, with pilots of 1
    feedback = client.encode(estimate, layout="sionna")  # all seven axes, as Sionna gives them

    channel = h.reshape(-1, grid.antennas, SUBCARRIERS)
    precoders = {
        "ideal precoder": matched(channel),
        "reconstructed CSI": matched(torch.from_numpy(client.csi(feedback, subcarriers="all"))),
        "beam": torch.from_numpy(client.precoder(feedback))[..., None],
        "sweep": swept(estimate.reshape(-1, grid.antennas, grid.pilots))[..., None],
    }
    for name, precoder in precoders.items():
        bler = block_error_rate(channel, precoder, noise)
        throughput.setdefault(name, []).append((1 - bler) * CODE_RATE * BITS_PER_SYMBOL)
        print(f"{snr_db:g} dB, {name}: BLER {bler:.3f}")

figure = Figure(layout="constrained")
axes = figure.subplots()
for (name, values), style in zip(throughput.items(), ("k-", "C0o-", "C1s-", "kx:"), strict=True):
    axes.plot(options.snr, values, style, label=name)
axes.set(xlabel="SNR before beamforming, dB", ylabel="throughput, bit/s/Hz")
axes.set_title("CDL-C, 8 × 8 array, 16-QAM, rate ½ LDPC")
axes.legend()
axes.grid(alpha=0.3)
figure.savefig(options.plot)
