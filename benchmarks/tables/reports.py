"""The docs' tables and figures of NR reports, from what benchmarks/quality/reports.py measured."""

from benchmarks.quality.reports import AUTO_SNRS_DB, EQUAL_BITS, SPEEDS_KMH
from benchmarks.results import ROOT, load
from semcsi_console.output import plots
from semcsi_console.output.comparisons import needed_bits
from semcsi_console.output.figures import axis_labels
from semcsi_console.output.tables import COLUMNS, cell

cases = load("reports")
MATCHED = {
    "rank 2": {"group_rate": "the same rate for four users", "rate": "the same rate for one user"},
    "rank 1": {"sgcs": "the same SGCS"},
}


def rows(case, method):
    return [row for row in cases[case]["rows"] if row["method"] == method]


def only(case, method):
    (row,) = rows(case, method)
    return row


def matches_table(show):
    standard = {case: rows(case, "eType II") for case in MATCHED}
    yield "eType II combination", *(row["combination"] for row in standard["rank 2"])
    for case, measures in MATCHED.items():
        yield f"**{case.capitalize()}: eType II's bits**", *(r["bits"] for r in standard[case])
        found = [match for match in cases[case]["matches"] if match["method"] == "paths"]
        for measure, name in measures.items():
            yield f"`paths`, {name}", *(show(m) for m in found if m["measure"] == measure)


def report_headline():
    def with_share(match):
        bits = match["bits"]["value"]
        return f"{bits:.0f} ({bits / match['etype2_bits']:.0%})"

    return matches_table(with_share)


def report_matches():
    return matches_table(needed_bits)


def lead(row, measure):
    """Bold for a loss, and in brackets where the paired interval includes zero."""
    value, low, high = row["versus"][measure].values()
    text = format(value, "+" + COLUMNS[measure][1]).replace("-", "−")
    return f"({text})" if low <= 0 <= high else f"**{text}**" if value < 0 else text


def report_equal_bits():
    yield "Channels", "Bits", "SGCS", "One user", "Four users"
    for case in EQUAL_BITS:
        by_rate, by_sgcs = rows(case, "paths (rate)"), rows(case, "paths (sgcs)")
        yield (
            case,
            ", ".join(str(row["bits"]) for row in by_rate),
            ", ".join(lead(row, "sgcs") for row in by_sgcs),
            *(", ".join(lead(row, name) for row in by_rate) for name in ("rate", "group_rate")),
        )


def report_more_bits():
    budgets = [2**n for n in range(4, 11)]
    yield "Bits", *budgets
    for snr, name in (("inf", "Exact"), (0, "Estimates at 0 dB"), (-10, "At −10 dB")):
        own = rows(f"more bits: {snr}", "paths")
        yield name, *(cell(row, "group_rate") for row in own if row["bits"] in budgets)


def report_auto():
    def both(method, snr):
        auto, *fixed = (only(f"auto: {snr} dB, rank {n}", method) for n in ("auto", 1, 2, 3, 4))
        best = max(fixed, key=lambda row: row["scheduled_rate"]["value"])
        return f"{cell(auto, 'scheduled_rate')} ({cell(best, 'scheduled_rate')})"

    yield "SNR", *(f"{snr} dB".replace("-", "−") for snr in AUTO_SNRS_DB)
    names = {"paths": "`paths`, 128 bits", "eType II": "eType II 3", "Type I": "Type I"}
    for method, name in (names | {"ideal": "ideal"}).items():
        yield name, *(both(method, snr) for snr in AUTO_SNRS_DB)


def report_prediction():
    methods = "uncompressed", "paths", "eType II"
    sizes = [only("prediction: 30 km/h", method).get("bits") for method in methods]
    headings = (f"{m}, {bits} bits" if bits else m for m, bits in zip(methods, sizes, strict=True))
    yield "Speed", "The UE reports", *headings
    for speed in (30, 3):
        for suffix, name in (("", "its last estimate"), (", predicted", "its prediction")):
            own = (only(f"prediction: {speed} km/h", method + suffix) for method in methods)
            yield f"{speed} km/h" * (not suffix), name, *(cell(row, "sgcs") for row in own)


def by_speed():
    """Each method's rows, from the lowest speed."""
    methods = [row["method"] for row in cases[f"speed: {SPEEDS_KMH[0]} km/h"]["rows"]]
    methods = sorted(methods, key=lambda name: methods.index(name.removesuffix(", predicted")))
    return {m: [only(f"speed: {speed} km/h", m) for speed in SPEEDS_KMH] for m in methods}


def report_figures():
    shown = {"rank 2": "group_rate", "rank 1": "sgcs"}
    figure, axes = plots.panels([case.capitalize() for case in shown])
    for panel, (case, measure) in zip(axes, shown.items(), strict=True):
        label = axis_labels(cases[case])[measure]
        plots.against_bits(panel, cases[case]["rows"], measure=measure, label=label)
    plots.save(figure, ROOT / "docs/images/reports.png")

    figure, (panel,) = plots.panels([""])
    every = [row for own in by_speed().values() for row in own]
    for own, style in plots.grouped(every, plots.series_name):
        plots.curve(panel, SPEEDS_KMH, own, "group_rate", markersize=4, **style)
    panel.set(xlabel="speed, km/h", ylabel="sum rate of 4 users, bit/s/Hz")
    plots.save(figure, ROOT / "docs/images/speed.png")


TABLES = [
    *(report_headline, report_matches, report_equal_bits),
    *(report_more_bits, report_auto, report_prediction),
]
FIGURES = [report_figures]
