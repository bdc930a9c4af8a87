"""Writes the docs' tables and figures from docs/results. --check fails if a table is stale."""

import json
import re
import statistics
import sys
from pathlib import Path

from semcsi.data.atomic import write_bytes
from semcsi.evaluation.published import PUBLISHED_BEST, PUBLISHED_TOP1
from semcsi_console import plots
from semcsi_console.tables import cell, snr_label

ROOT = Path(__file__).parents[1]
quality, paper, peers, interfaces, stress = (
    json.loads((ROOT / f"docs/results/{name}.json").read_text())
    for name in ("quality", "paper", "peers", "interfaces", "stress")
)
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
        and (method not in quality[site]["models"] or row["feedback"] == feedback)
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
    methods = "default", "untrained", "fine-tuned", "paper", "sweep"
    yield "Channels", *methods
    for site in SITES + CLUSTERS:
        yield site, *(both(find(site, method)) for method in methods)
    yield "campus, −5 dB", *(both(find("campus", method, snr=-5)) for method in methods)
    yield "campus, values as bytes", *(both(find("campus", m, "8 bytes")) for m in methods[:4]), ""


def payloads():
    yield "Channels", "Method", *(f"≤ {bits} bits" for bits in (*SIZES, 256))
    for site in SITES:
        for method in ("default", "untrained", "fine-tuned")[: 3 if site == "campus" else 1]:
            values = (sgcs(find(site, method, "payload", bits=n), 4) for n in SIZES)
            yield site * (method == "default"), method, *values, ""
        books = [
            find(site, "Type I-style"),
            *(find(site, "eType II-style", bits=2 * n) for n in SIZES),
        ]
        yield "", "codebook", *(f"{sgcs(row, 4)} ({row['bits']})" for row in books)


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
    for split, site, name in (
        ("random", "campus, random split", "paper-random"),
        ("blocks", "campus", "paper"),
    ):
        yield "all", split, "8 floats", *(cell(find(site, name, snr=snr), "top1") for snr in SNRS)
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


def serving():
    def line(label, measure, *others):
        ours, *theirs = (peers[measure].get(name) for name in ("semcsi", "MLServer", *others))
        shown = (
            "" if v is None else f"{v:,.0f}" if v > 100 else f"{v:.3f}" for v in (ours, theirs[0])
        )
        return label, *shown, "; ".join(f"{name} {peers[measure][name]:,.0f}" for name in others)

    yield "", "semcsi", "MLServer", "For comparison"
    floors = "MLServer, adaptive batching", "bare ONNX Runtime", "empty ASGI app"
    yield line("UE requests/s, one sample each", "requests_per_s", *floors)
    yield line("The same in JSON", "json_requests_per_s", "plain pydantic route")
    yield line("UE samples/s at batch 64", "batch_64_samples_per_s", "bare ONNX Runtime")
    yield line("Time added to bare ONNX Runtime, 16 callers, ms", "added_ms")
    yield line("The same for one caller, loopback included, ms", "added_alone_ms")
    yield line("Two hops, one caller, p50, ms", "two_hop_p50_ms")
    yield line("Two hops, one caller, p99, ms", "two_hop_p99_ms")
    for label, measure in (
        ("Memory when ready, MB", "idle_mb"),
        ("Peak memory in this run, MB", "peak_mb"),
        ("Time to ready, s", "ready_s"),
    ):
        ue, gnb, peer = peers[measure].values()
        yield label, f"UE {ue}, gNB {gnb}", peer, ""
    yield (
        "The encoder graph alone, best median, ms",
        peers["encoder_ms"]["bare ONNX Runtime"],
        "",
        "",
    )


def speed():
    yield "Server", "UE requests/s", "Pilots to beam, p50"
    for name in ("semcsi", "MLServer"):
        rate, hops = peers["requests_per_s"][name], peers["two_hop_p50_ms"][name]
        yield name, f"{rate:,.0f}", f"{hops:.2f} ms"


def calls():
    yield "Median, ms", "1 sample", "128 samples"
    for name, times in interfaces["median_ms"].items():
        yield name, f"{times['1']:.2f}", f"{times['128']:.1f}"


def commands():
    yield "Command", "Seconds", "Peak MB"
    for name, figures in interfaces["commands"].items():
        yield name, *figures.values()


def overload():
    counts = "{completed:,} of {sent:,} done, {refused:,} refused, "
    counts += "{errors:,} errors{kinds}, {wrong} wrong"
    rate = "{offered_rate:,.0f} reports/s: " + counts + "; p50 {p50_ms:.1f} ms, p99 {p99_ms:.1f} ms"
    for result in (stress["sustained"], stress["soak"], stress["restart"]):
        kinds = ", ".join(result["error_kinds"])
        result["kinds"] = f" ({kinds})" if kinds else ""
    memory = stress["soak"]["ue_and_gnb_mb"]
    yield "Test", "Result"
    yield "Highest rate with 99% inside 2.46 ms", rate.format(**stress["sustained"])
    yield "Twice that, over 500 connections to each service", rate.format(**stress["soak"])
    yield (
        "Memory of UE and gNB in that run",
        "; ".join(f"{when}: {a} and {b} MB" for when, (a, b) in memory.items()),
    )
    yield "The gNB killed and restarted", rate.format(**stress["restart"])
    flood = "{served_per_s:,} served/s; slowest probe {slowest_probe_ms} ms; "
    flood += "of a checked caller's answers {right} right, {refused} refused, {wrong} wrong"
    yield "500 connections, all busy", flood.format(**stress["flood"], **stress["flood"]["checked"])
    yield (
        "One caller beside batches of 1,024",
        "p50 {p50_ms} ms, p99 {p99_ms} ms".format(**stress["beside_batches_of_1024"]),
    )
    yield (
        "One and two workers, 128-bit encoder",
        "{:,} and {:,} requests/s".format(*stress["requests_per_s_by_workers"].values()),
    )


def markdown(mark):
    heading, *rows = globals()[mark[1]]()
    lines = (
        "| " + " | ".join(map(str, row)) + " |" for row in (heading, ["---"] * len(heading), *rows)
    )
    return f"<!-- table {mark[1]} -->\n" + "\n".join(lines) + "\n<!-- end -->"


def figures():
    def rows(site, *models):
        report = quality[site]
        return [
            r
            for r in report["rows"]
            if r["method"] in models or r["method"] not in report["models"]
        ]

    titles = ["re-traced campus", *SITES[1:]]
    figure, axes = plots.panels(titles, columns=4)
    for panel, site in zip(axes, SITES, strict=True):
        plots.against_snr(panel, rows(site, "default", "paper"), "top1", "top-1, %")
    plots.save(figure, ROOT / "docs/images/top1.png", "Best beam found, with 95% intervals")
    figure, axes = plots.panels(titles, columns=4)
    for panel, site in zip(axes, SITES, strict=True):
        plots.against_bits(panel, rows(site, "default"), 10)
    plots.save(figure, ROOT / "docs/images/bits.png", "SGCS at 10 dB, with 95% intervals")


for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
    before = page.read_text()
    after = re.sub(r"<!-- table (\w+) -->.*?<!-- end -->", markdown, before, flags=re.DOTALL)
    if after != before:
        if "--check" in sys.argv:
            sys.exit(f"{page.name} is stale; run benchmarks/report.py")
        write_bytes(page, after.encode())
if "--check" not in sys.argv:
    figures()
