"""The table of the closed loop."""

from itertools import groupby
from operator import itemgetter

from benchmarks.results import load


def link_by_snr(name="link", note=""):
    for snr_db, rows in groupby(load(name)["rows"], itemgetter("snr_db")):
        yield f"{snr_db:g} dB{note}".replace("-", "−"), {row["scheme"]: row for row in rows}


def link_throughput():
    schemes = "Type I", "eType II", "paths", "ideal"
    yield "SNR", "Type I", "eType II", "`paths`", "Ideal", "`paths` against eType II"
    for snr, rows in (*link_by_snr(), *link_by_snr("link_interferer", ", interferer")):
        cells = (
            f"{rows[name]['throughput']:.2f} ({rows[name]['lost'] / rows[name]['blocks']:.1%})"
            for name in schemes
        )
        ours, theirs = rows["paths"], rows["eType II"]["throughput"]
        lead = f"{ours['throughput'] / theirs - 1:+.1%} ± {100 * ours['lead_error'] / theirs:.1f}"
        yield snr, *cells, lead.replace("-", "−")


TABLES = [link_throughput]
