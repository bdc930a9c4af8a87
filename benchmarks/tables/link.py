"""The tables of the CQI's calibration and of the closed loop."""

from itertools import groupby
from operator import itemgetter

from benchmarks.results import load
from semcsi.reports.cqi import CQI_TABLES

MODULATIONS = {2: "QPSK", 4: "16-QAM", 6: "64-QAM", 8: "256-QAM"}


def cqi_thresholds():
    """One row for each modulation and code rate, with its place in either table."""
    yield (
        "Modulation",
        "Code rate × 1024",
        "Midpoint, dB",
        "Spread, dB",
        *(f"`{table}`: CQI, from dB" for table in CQI_TABLES),
    )
    rows = {}
    for table, measured in load("cqi")["tables"].items():
        for row in measured:
            rows.setdefault(CQI_TABLES[table][row["cqi"]], {})[table] = row
    for (order, code_rate), by_table in sorted(rows.items()):
        fit = next(iter(by_table.values()))
        places = {name: "{cqi}, {threshold_db:.2f}".format(**row) for name, row in by_table.items()}
        waterfall = f"{fit['midpoint_db']:.2f}", f"{fit['spread_db']:.2f}"
        yield (
            MODULATIONS[order],
            round(1024 * code_rate),
            *waterfall,
            *(places.get(table, "") for table in CQI_TABLES),
        )


def link_by_snr(name="link", note=""):
    for snr_db, rows in groupby(load(name)["rows"], itemgetter("snr_db")):
        yield f"{snr_db:g} dB{note}".replace("-", "−"), {row["scheme"]: row for row in rows}


def link_throughput():
    schemes = "Type I", "eType II", "paths", "ideal"
    yield "SNR", "Type I", "eType II", "`paths`", "Ideal", "Bits: Type I, eType II, `paths`"
    for snr, rows in (*link_by_snr(), *link_by_snr("link_interferer", ", interferer")):
        cells = (
            f"{rows[name]['throughput']:.2f} ({rows[name]['lost'] / rows[name]['blocks']:.1%})"
            for name in schemes
        )
        yield snr, *cells, ", ".join(f"{rows[name]['bits']:.0f}" for name in schemes[:3])


def link_lead():
    snrs, rows = zip(*link_by_snr(), strict=True)
    pairs = [(row["paths"], row["eType II"]) for row in rows]
    leads = [ours["throughput"] / theirs["throughput"] - 1 for ours, theirs in pairs]
    errors = [ours["lead_error"] / theirs["throughput"] for ours, theirs in pairs]
    scheduled = [ours["scheduled"] / theirs["scheduled"] - 1 for ours, theirs in pairs]
    leads.append(sum(leads) / len(snrs))
    errors.append(sum(error**2 for error in errors) ** 0.5 / len(snrs))
    scheduled.append(sum(scheduled) / len(snrs))
    yield "`paths` against eType II", *snrs, "Mean"
    yield "Throughput", *(f"{a:+.1%} ± {100 * b:.1f}" for a, b in zip(leads, errors, strict=True))
    yield "Scheduled rate", *(f"{lead:+.1%}" for lead in scheduled)


TABLES = [cqi_thresholds, link_throughput, link_lead]
