"""Times NR reports: python -m benchmarks.speed.reports

It needs two idle cores, and takes about a minute. The speed of a shared machine drifts, so each
case is timed in turns with a reference, and given at the reference's median speed. The reference
is `np.linalg.eigh` of one user's thirteen 32 × 32 complex128 covariances.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import statistics
import time
from functools import partial

import numpy as np

import semcsi
from benchmarks.results import save
from semcsi.data.uma_sample import load_uma_sample

BATCH, SINGLES, ROUNDS = 256, 24, 3
NOISE_POWER = 0.1
BASE = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, rank="auto")
CONFIGS = {
    **{f"`paths`, {bits} bits": BASE.replace(bits=bits) for bits in (32, 128, 512)},
    **{f"eType II {n}": BASE.replace(scheme="etype2", combination=n) for n in (1, 4, 8)},
    "Type I": BASE.replace(scheme="type1"),
}


def seconds(function, arguments):
    """The mean of one call."""
    start = time.perf_counter()
    for argument in arguments:
        function(argument)
    return (time.perf_counter() - start) / len(arguments)


class Timer:
    def __init__(self, channels):
        rows = channels[:SINGLES].reshape(SINGLES, 4, 32, 13, 4).transpose(0, 3, 1, 4, 2)
        rows = rows.reshape(SINGLES, 13, 16, 32).astype(complex)
        self.covariances, self.references = rows.conj().swapaxes(2, 3) @ rows, []

    def ratio(self, function, arguments):
        """One call's time over the reference's."""
        ratios = []
        for _ in range(ROUNDS):
            self.references.append(seconds(np.linalg.eigh, self.covariances))
            ratios.append(seconds(function, arguments) / self.references[-1])
        return statistics.median(ratios)

    def per_user(self, function, batch, two_cores=True):
        function(batch[:2])
        singles = [batch[user] for user in range(SINGLES)]
        ratios = {
            "alone": self.ratio(function, singles),
            "batch": self.ratio(partial(function, workers=1), [batch]) / len(batch),
        }
        if two_cores:
            ratios["two_cores"] = self.ratio(partial(function, workers=2), [batch]) / len(batch)
        return {name: round(ratio, 3) for name, ratio in ratios.items()}


def main():
    channels = load_uma_sample().first(BATCH).array()
    timer, ratios = Timer(channels), {}

    def both_ends(report, decode, batch):
        return {
            "ue": timer.per_user(report, batch),
            "gnb": timer.per_user(decode, report(batch), two_cores=False),
        }

    for name, config in CONFIGS.items():
        report = partial(semcsi.report, config=config, noise_power=NOISE_POWER)
        ratios[name] = both_ends(report, semcsi.precoders, channels)
    report = partial(semcsi.report, config=BASE.replace(rank=1, objective="channel", bits=512))
    ratios["The channel of one UE antenna, 512 bits"] = both_ends(
        report, semcsi.csi, channels[:, :1]
    )

    noise = np.random.default_rng(0).normal(0, (NOISE_POWER / 2) ** 0.5, (BATCH, 5, 4, 32, 104))
    history = channels[:, None] + noise.astype(np.float32).view(np.complex64)
    denoise = partial(semcsi.predict, config=BASE, estimate_noise=NOISE_POWER)
    predict = partial(denoise, config=BASE.replace(history=5, ahead=1))
    ratios["Denoising"] = {"ue": timer.per_user(denoise, history[:, -1])}
    ratios["Prediction from five estimates"] = {"ue": timer.per_user(predict, history)}
    reference_ms = round(1e3 * statistics.median(timer.references), 3)
    save("reports_timing", {"reference_ms": reference_ms, "ratios": ratios})


if __name__ == "__main__":
    main()
