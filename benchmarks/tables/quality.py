"""The tables and figures of the bundles' quality, and of the paper's results."""

from benchmarks.results import ROOT, load
from semcsi.evaluation.published import PAPER_SNRS_DB, PUBLISHED_TOP1
from semcsi_console.output import plots
from semcsi_console.output.tables import cell

quality, paper = load("quality"), load("paper")
AT_10_DB = PAPER_SNRS_DB.index(10)
SITES = ["campus", "San Diego", "Denver", "CDL-A", "CDL-C", "CDL-D", "UMa"]
CLUSTERS = [name for name in quality if name.startswith("clusters")]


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


def sgcs(row):
    return f"{row['sgcs']['value']:.3f}"


def both(row):
    return f"{sgcs(row)} ({row['nmse_db']['value']:.1f})".replace("-", "−")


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


def reconstruction():
    methods = "default", "untrained", "paper", "sweep"
    yield "SGCS (aligned NMSE, dB)", *methods
    for site in SITES + CLUSTERS:
        yield site, *(both(find(site, method)) for method in methods)
    yield "campus, −5 dB", *(both(find("campus", method, snr=-5)) for method in methods)
    yield "campus, values as bytes", *(both(find("campus", m, "8 bytes")) for m in methods[:-1]), ""


def bundle_or_report():
    yield "Aligned NMSE, dB", *SITES
    for label, method, feedback, bits in (
        ("Payload", "default", "payload", 128),
        ("`paths`", "paths", "channel", 128),
        ("`paths`", "paths", "channel", 256),
    ):
        rows = (find(site, method, feedback, bits=bits) for site in SITES)
        yield f"{label}, {bits} bits", *(cell(row, "nmse_db").replace("-", "−") for row in rows)


def rank():
    yield "Right at 10 dB, %", *SITES
    for method in ("default", "paper", "commonest"):
        yield method, *(cell(find(site, method), "rank_accuracy") for site in SITES)


def run(observation="pilots", domain="AD", method="Semantic", weight=0.1, split="random"):
    """The entries of one cell, by seed."""
    wanted = observation, domain, method, weight if method == "Semantic" else None, split
    names = "observation", "domain", "method", "reconstruction_weight", "split"
    return [entry for entry in paper if tuple(entry[name] for name in names) == wanted]


def top1(entry):
    return f"{list(entry['top1'].values())[AT_10_DB]:.1f}"


def paper_table():
    methods = "Direct", "CsiNet", "Semantic"
    yield "Input", *methods
    for view in dict.fromkeys(key[:2] for key in PUBLISHED_TOP1):
        keys = ((*view, method) for method in methods)
        cells = (f"{top1(run(*key)[0])} *({PUBLISHED_TOP1[key][AT_10_DB]})*" for key in keys)
        yield ", ".join(view), *cells


def paper_splits():
    yield "Users", "Split", "Feedback", "Top-1 at 10 dB"
    entry = run(split="blocks")[0]
    yield f"{entry['users']:,}", "blocks", "8 floats", top1(entry)
    yield "all", "blocks", "8 floats", cell(find("campus", "paper"), "top1")
    yield "all", "blocks", "32 bits", cell(find("campus", "paper", "payload"), "top1")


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


TABLES = [headline, reconstruction, bundle_or_report, rank, paper_table, paper_splits]
FIGURES = [figures]
