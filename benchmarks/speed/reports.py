"""Times the schemes of NR reports on one core: python -m benchmarks.speed.reports

Times are processor times, in units that carry over to another machine: one unit is `np.linalg.eigh`
of one user's thirteen 32 × 32 complex128 covariances, timed in turns with the rest.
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

BATCH, SINGLES, ROUNDS = 256, 16, 5
BASE = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, rank=2)
CONFIGS = {
    **{f"paths, {bits} bits": BASE.replace(bits=bits) for bits in (32, 128, 512)},
    **{f"eType II {n}": BASE.replace(scheme="etype2", combination=n) for n in (1, 4, 8)},
    "Type I": BASE.replace(scheme="type1"),
}


def seconds(function, arguments):
    """The mean of one call."""
    start = time.process_time()
    for argument in arguments:
        function(argument)
    return (time.process_time() - start) / len(arguments)


def main():
    channels = load_uma_sample().first(BATCH).array()
    rows = channels[:SINGLES].reshape(SINGLES, 4, 32, 13, 4).transpose(0, 3, 1, 4, 2)
    rows = rows.reshape(SINGLES, 13, 16, 32).astype(complex)
    covariances = rows.conj().swapaxes(2, 3) @ rows
    units = []

    def in_units(function, arguments, users=1):
        function(arguments[0][:1] if users > 1 else arguments[0])
        ratios = []
        for _ in range(ROUNDS):
            units.append(seconds(np.linalg.eigh, covariances))
            ratios.append(seconds(function, arguments) / users / units[-1])
        return round(statistics.median(ratios), 2)

    def alone_and_in_a_batch(function, batch):
        alone = in_units(function, [batch[i] for i in range(SINGLES)])
        return {"alone": alone, "batch": in_units(function, [batch], len(batch))}

    times = {}
    for name, config in CONFIGS.items():
        report = partial(semcsi.report, config=config)
        times[name] = {
            "ue": alone_and_in_a_batch(report, channels),
            "gnb": alone_and_in_a_batch(semcsi.precoders, report(channels)),
        }
    noise = np.random.default_rng(0).normal(0, 0.05**0.5, (BATCH, 5, 4, 32, 104))
    history = channels[:, None] + noise.astype(np.float32).view(np.complex64)
    predict = partial(semcsi.predict, config=BASE.replace(history=5, ahead=1))
    times["Prediction from five estimates"] = {"ue": alone_and_in_a_batch(predict, history)}
    save("reports_timing", {"unit_ms": round(1e3 * statistics.median(units), 2), "units": times})


if __name__ == "__main__":
    main()
