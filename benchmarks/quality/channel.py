"""Scores reports of the channel itself, beside the largest angle-delay coefficients.

    python -m benchmarks.quality.channel SCENARIOS_FOLDER [CASE ...]

Every `paths` report goes through both services, with each user at a scale of its own. Cases are
saved to docs/results/channel.json as for benchmarks.quality.reports.
"""

from functools import cache

import click
import numpy as np

import semcsi
from benchmarks.quality.reports import command_for
from semcsi.data.sources import Source
from semcsi_console.local import services

BITS = 128, 256, 512, 1024
ALL_BITS = 32, 64, *BITS, 2048, 4096
LOWEST_SCALE = 1e-7
ONE_ANTENNA = {"receivers": 1}
ARRAYS = {
    "UMi, 32 × 1 ports, one polarisation, one UE antenna": {
        "name": "umi",
        "columns": 32,
        "rows": 1,
        "polarisations": 1,
        **ONE_ANTENNA,
    },
    "UMa, one UE antenna": {"name": "uma", **ONE_ANTENNA},
    "UMa, four UE antennas": {"name": "uma"},
}
SOURCES = {
    **{f"CDL-{letter}": {"name": f"cdl-{letter.lower()}", **ONE_ANTENNA} for letter in "ACD"},
    "San Diego, ray-traced": {"name": "sandiego_3p5", **ONE_ANTENNA},
    "UMa, estimates at 0 dB": {"name": "uma", **ONE_ANTENNA},
}
# The taps of each port's own impulse response.
FADING = {"Independent ports, four taps": 4, "Independent ports and tones": 52}
MORE_BITS = {f"more bits: {name}": source for name, source in ARRAYS.items()}


class Scaled:
    """A client whose callers' channels lie anywhere from `LOWEST_SCALE` to 1, evenly in dB."""

    def __init__(self, client, seed):
        self._client, self._rng = client, np.random.default_rng([seed, 1])
        self.precoders = client.precoders

    def report(self, channel, config, estimate_noise):
        scales = LOWEST_SCALE ** self._rng.random(len(channel))
        self._scales = scales.astype(np.float32)[:, None, None, None]
        noise = estimate_noise and estimate_noise * scales**2
        return self._client.report(channel * self._scales, config, estimate_noise=noise)

    def csi(self, report):
        return self._client.csi(report) / self._scales


@cache
def client():
    """Of one pair of services, which stop when the command ends."""
    keep = click.get_current_context().with_resource
    return keep(semcsi.Client(*keep(services("default"))))


def fading(taps, users, seed):
    """Rayleigh fading of 8 × 2 × 2 ports that have nothing in common but their delays."""
    parts = np.random.default_rng(seed).standard_normal((users, 1, 32, 2 * taps))
    channel = np.fft.fft(parts.view(complex), 52)
    return semcsi.MimoChannels.of(channel, (8, 2, 2), "3gpp", f"{taps} independent taps")


def run_case(name, scenarios, users, seed):
    settings = {"schemes": ["paths"], "bits": BITS}
    if name in FADING:
        channels = fading(FADING[name], users // 2, seed)
    else:
        source = (ARRAYS | SOURCES | MORE_BITS)[name]
        if (scenarios / source["name"]).is_dir():
            source = source | {"name": str(scenarios / source["name"])}
        count = 5 * users if name in ARRAYS else users // 2 if name in MORE_BITS else users
        channels = Source(**source, users=count, seed=seed).load_mimo()
    if name in MORE_BITS:
        settings["bits"] = ALL_BITS
        if channels.receivers > 1:
            settings |= {"schemes": ["paths", "etype2"], "combinations": [1, 3, 6]}
    if "estimates" in name:
        settings["conditions"] = semcsi.Conditions(estimate_snr_db=0)
    result = semcsi.compare(
        channels=channels,
        objectives=["channel"],
        services=Scaled(client(), seed),
        seed=seed,
        **settings,
    )
    return {key: value for key, value in result.to_json().items() if key != "costs"}


main = command_for(__doc__, "channel", [*ARRAYS, *MORE_BITS, *SOURCES, *FADING], run_case, 7900)

if __name__ == "__main__":
    main()
