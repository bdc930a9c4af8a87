"""An NR downlink transport block in Sionna: LDPC, QAM, layers, noise and an MMSE-IRC receiver.

The block fills one OFDM symbol. The UE knows its precoded channel and the covariance of any
interference, and there is no HARQ.
"""

import warnings
from functools import cache

import torch
from sionna.phy.channel import AWGN
from sionna.phy.mapping import BinarySource, Demapper, Mapper
from sionna.phy.mimo import lmmse_equalizer
from sionna.phy.nr import TBDecoder, TBEncoder
from sionna.phy.nr.utils import calculate_tb_size

import semcsi

BLOCKS_AT_ONCE = 6  # Sionna's decoder is fastest on a CPU while its messages fit the cache
# The standard's rounding of block sizes puts CQI 15 just above its nominal rate.
warnings.filterwarnings("ignore", "Effective coderate")


class Transport:
    """The coder and modulator for one entry of a CQI table, one rank and one bandwidth."""

    def __init__(self, entry, rank, subcarriers):
        order, code_rate = entry
        step = order * rank
        coded = step * subcarriers
        self.size = int(calculate_tb_size(order, code_rate, num_coded_bits=coded)[0])
        # Sionna's code stops at rate 1/5. Below that the standard repeats it, and so do we.
        distinct = min(coded, 5 * self.size // step * step)
        self.places = torch.arange(coded) % distinct
        self.encoder = TBEncoder(self.size, distinct, code_rate, order, rank, channel_type="PDSCH")
        self.decoder, self.mapper = TBDecoder(self.encoder), Mapper("qam", order)
        # The two axes of square QAM are independent, and far quicker to demap apart.
        self.demapper = Demapper("app", "pam", order // 2)

    def received(self, gain, interferer):
        """Whether each block arrives. The arguments are those of `delivered_bits`."""
        blocks, subcarriers, antennas, rank = gain.shape
        bits = BinarySource()([blocks, self.size])
        symbols = self.mapper(self.encoder(bits)[:, self.places]).reshape(blocks, -1, rank, 1)
        heard = AWGN()((gain @ symbols)[..., 0], 1.0)
        covariance = torch.eye(antennas, dtype=gain.dtype)
        if coloured := interferer.shape[-1] > 0:
            others = Mapper("qam", 4)(
                BinarySource()([blocks, subcarriers, 4 * interferer.shape[-1]])
            )
            heard += (interferer @ others[..., None])[..., 0]
            covariance = covariance + interferer @ interferer.mH
        estimate, noise = lmmse_equalizer(heard, gain, covariance, whiten_interference=coloured)

        axes = 2**0.5 * torch.view_as_real(estimate).to(gain.dtype)
        llrs = self.demapper(axes, 2 * noise[..., None].expand(axes.shape))
        llrs = llrs.reshape(blocks, subcarriers * rank, 2, -1).transpose(2, 3).flatten(1)
        combined = torch.zeros(blocks, self.encoder.n).index_add_(1, self.places, llrs)
        return (self.decoder(combined)[0] == bits).all(dim=1)


transport = cache(Transport)


def delivered_bits(gain, rank, cqi, interferer=None, table=semcsi.CQI_TABLE):
    """Send each user one block at its rank and CQI; the size of each that arrives, or else 0.

    Args:
        gain: the precoded channel over the root of the noise power, [user, subcarrier, rx, layer].
        interferer: the same for another cell's layers, which carry 16-QAM.
    """
    interferer = gain[..., :0] if interferer is None else interferer
    rank, cqi = torch.as_tensor(rank), torch.as_tensor(cqi)
    delivered = torch.zeros(len(gain))
    for layers, index in torch.stack([rank, cqi], dim=1)[cqi > 0].unique(dim=0).tolist():
        link = transport(table[index], layers, gain.shape[1])
        for users in ((rank == layers) & (cqi == index)).nonzero()[:, 0].split(BLOCKS_AT_ONCE):
            arrived = link.received(gain[users, ..., :layers], interferer[users])
            delivered[users] = arrived.float() * link.size
    return delivered.numpy()
