"""The tables and figures of the bundles' quality, and of the paper's results."""

import statistics

from benchmarks.results import ROOT, load
from semcsi.evaluation.published import PUBLISHED_BEST, PUBLISHED_TOP1
from semcsi_console.output import plots
from semcsi_console.output.tables import cell, snr_label

quality, paper = load("quality"), load("paper")
SNRS = (-5, 5, 10, 15, 30, "inf")
SNR_HEADINGS = list(map(snr_label, SNRS))
SITES = ["campus", "San Diego", "Denver", "CDL-A", "CDL-C", "CDL-D", "UMa"]
CLUSTERS = [name for name in quality if name.startswith("clusters")]
SIZES = (16, 32, 64, 128)


def find(site, method, feedback="8 floats", snr=10, bits=None):
    """The row that is asked for; of several, that with the most bits up to `bits`."""
    rows = [
        row
        for row in quality[site]["rows"]
        if (row["method"], row["snr_db"]) == (method, snr)
        and (method not in (*quality[site]["models"], "paths") or row["feedback"] == feedback)
        and row["bits"] <= (bits or row["bits"])
    ]
    return max(rows, key=lambda row: row["bits"])


def sgcs(row, digits=3):
    return f"{row['sgcs']['value']:.{digits}f}"


def both(row):
    return f"{sgcs(row, 4)} ({row['nmse_db']['value']:.2f})"


def headline():
    yield "Feedback", "Best beam found", "SGCS"
    for label, row in {
        "Default model, 8 floats": find("campus", "default"),
        "Default model, 32 bits": find("campus", "default", "payload", bits=32),
        "Default model, 128 bits": find("campus", "default", "payload", bits=128),
        "The paper's network, 8 floats": find("campus", "paper"),
        **{
            f"`paths` report, {bits} bits": find("campus", "paths", "precoders", bits=bits)
            for bits in (64, 128)
        },
        "Beam sweep, 8 bits": find("campus", "sweep"),
        **{
            f"eType II-style, {r['bits']} bits": r
            for r in (find("campus", "eType II-style", bits=n) for n in (64, 256))
        },
    }.items():
        yield label, cell(row, "top1") + "%" * ("top1" in row), sgcs(row)


def top1():
    yield "Channels", "Method", *SNR_HEADINGS
    for site in SITES:
        for method in ("default", "sweep", "paper"):
            title = f"{site}, {quality[site]['users']:,} users" * (method == "default")
            yield title, method, *(cell(find(site, method, snr=snr), "top1") for snr in SNRS)


def reconstruction():
    methods = "default", "untrained", "paper", "sweep"
    yield "SGCS (aligned NMSE, dB)", *methods
    for site in SITES + CLUSTERS:
        yield site, *(both(find(site, method)) for method in methods)
    yield "campus, −5 dB", *(both(find("campus", method, snr=-5)) for method in methods)
    yield "campus, values as bytes", *(both(find("campus", m, "8 bytes")) for m in methods[:-1]), ""


def payloads():
    yield "Channels", "Method", *(f"≤ {bits} bits" for bits in (*SIZES, 256))
    for site in SITES:
        for method in ("default", "untrained") if site == "campus" else ("default",):
            values = (sgcs(find(site, method, "payload", bits=n), 4) for n in SIZES)
            yield site * (method == "default"), method, *values, ""
        reports = (find(site, "paths", "precoders", bits=2 * n) for n in SIZES)
        yield "", "`paths`", "", *(sgcs(row, 4) for row in reports)
        books = [
            find(site, "Type I-style"),
            *(find(site, "eType II-style", bits=2 * n) for n in SIZES),
        ]
        yield "", "codebook", *(f"{sgcs(row, 4)} ({row['bits']})" for row in books)


def bundle_or_report():
    methods = "Payload, 128 bits", "`paths`, 128 bits", "8 floats", "`paths`, 256 bits"
    yield "Aligned NMSE, dB", *methods
    for site in SITES:
        rows = (
            find(site, "default", "payload", bits=128),
            find(site, "paths", "channel", bits=128),
            find(site, "default"),
            find(site, "paths", "channel", bits=256),
        )
        yield site, *(cell(row, "nmse_db") for row in rows)


def rank():
    yield (
        "Channels",
        "default, 8 floats",
        "paper, 8 floats",
        "commonest answer",
    )
    for site in SITES:
        rows = (
            find(site, "default"),
            find(site, "paper"),
            find(site, "commonest"),
        )
        yield site, *(cell(row, "rank_accuracy") for row in rows)


def run(observation="pilots", domain="AD", method="Semantic", weight=0.1, split="random"):
    """The entries of one cell, by seed."""
    wanted = observation, domain, method, weight if method == "Semantic" else None, split
    names = "observation", "domain", "method", "reconstruction_weight", "split"
    return [entry for entry in paper if tuple(entry[name] for name in names) == wanted]


def paper_table():
    yield "Observation", "Domain", "Method", *SNR_HEADINGS
    for key, theirs in PUBLISHED_TOP1.items():
        ours = run(*key)[0]["top1"].values()
        yield *key, *(f"{a:.1f} *({b})*" for a, b in zip(ours, theirs, strict=True))


def paper_seeds():
    yield "Pilots, AD", *SNR_HEADINGS
    for label, entries in {
        "Semantic": run(),
        "Semantic, weight 0": run(weight=0),
        "Direct": run(method="Direct"),
    }.items():
        by_snr = zip(*(entry["top1"].values() for entry in entries), strict=True)
        yield label, *(f"{statistics.mean(v):.1f} ± {statistics.stdev(v):.1f}" for v in by_snr)


def paper_splits():
    yield "Users", "Split", "Feedback", *SNR_HEADINGS
    for split in ("random", "blocks"):
        entry = run(split=split)[0]
        yield (
            f"{entry['users']:,}",
            split,
            "8 floats",
            *(f"{v:.1f}" for v in entry["top1"].values()),
        )
    shipped = (cell(find("campus", "paper", snr=snr), "top1") for snr in SNRS)
    yield "all", "blocks", "8 floats", *shipped
    yield (
        "all",
        "blocks",
        "32 bits",
        "",
        "",
        cell(find("campus", "paper", "payload"), "top1"),
        "",
        "",
        "",
    )
    yield "the paper's", "random", "8 floats", *PUBLISHED_BEST


def figures():
    def rows(site, *methods):
        return [row for row in quality[site]["rows"] if row["method"] in methods]

    def by_snr(site):
        found = rows(site, "default", "paper", "sweep")
        return [row for row in found if row["feedback"] in ("8 floats", "beam")]

    def by_bits(site):
        found = rows(site, "default", "paths", "Type I-style", "eType II-style")
        found = [row for row in found if row["snr_db"] == 10]
        return [row for row in found if row["feedback"] not in ("8 floats", "8 bytes", "channel")]

    titles = ["re-traced campus", *SITES[1:]]
    figure, axes = plots.panels(titles, columns=4)
    for panel, site in zip(axes, SITES, strict=True):
        plots.against_snr(panel, by_snr(site), "top1", "top-1, %")
    plots.save(figure, ROOT / "docs/images/top1.png", "Best beam found, with 95% intervals")
    figure, axes = plots.panels(titles, columns=4)
    for panel, site in zip(axes, SITES, strict=True):
        plots.against_bits(panel, by_bits(site), "sgcs", "SGCS")
    plots.save(figure, ROOT / "docs/images/bits.png", "SGCS at 10 dB, with 95% intervals")


TABLES = [
    headline,
    top1,
    reconstruction,
    payloads,
    bundle_or_report,
    rank,
    paper_table,
    paper_seeds,
    paper_splits,
]
FIGURES = [figures]
