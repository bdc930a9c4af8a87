"""The tables and the figure of the network in Sionna."""

from benchmarks.results import ROOT, load
from semcsi_console.output import network as output
from semcsi_console.output import plots

COMPARED = "combination 3", "combination 6"


def method(row):
    return "`paths`" if row["method"] == "paths" else row["method"]


def kbps(row):
    return f"{row['overhead_bps'] / 1e3:.1f}" if "overhead_bps" in row else ""


def signed(estimate):
    return output.with_interval(estimate, "+.1f").replace("-", "−") if estimate else ""


def network_matches():
    yield (
        *("eType II", "Its kbit/s", "Throughput"),
        *("`paths` needs, % of that", "Without the CQI, %", "Gain at equal overhead, %"),
    )
    for results in (load("network"), load("network_earlier")):
        yield f"**V{results['network']['release']}, {results['drops']} drops**", *[""] * 5
        yield from matched(results)


def matched(results):
    for row in results["rows"]:
        for match in results["matches"]:
            is_own = match["overhead_bps"] == row.get("overhead_bps") and row["scheme"] == "etype2"
            if is_own and match["method"] == "paths" and row["setting"] in COMPARED:
                yield (
                    f"{row['setting']}, every {row['period_ms']} ms",
                    kbps(row),
                    output.THROUGHPUTS[match["measure"]],
                    *(output.share_needed(match, name) for name in ("share", "pmi_share")),
                    signed(match["gain"]),
                )


def network_rows():
    yield (
        *("Scheme", "Period, ms", "PRBs: precoder, CQI", "kbit/s"),
        *("Mean, Mbit/s", "5th percentile", "Blocks lost"),
    )
    for row in load("network")["rows"]:
        timed = "period_ms" in row
        yield (
            f"{method(row)} {row['setting']}".strip()
            + ", no prediction" * (timed and not row["predict"]),
            row.get("period_ms", ""),
            f"{row['subband']}, {row['cqi_subband']}" if timed else "",
            kbps(row),
            *(output.with_interval(row[name], ".2f") for name in output.THROUGHPUTS),
            f"{row['bler']:.1%}",
        )


def network_geometry():
    geometry = load("network_geometry")
    yield "Percentile", *geometry["3gpp"]
    lines = {"3GPP": geometry["3gpp"].values()}
    for release, values in geometry["ours"].items():
        lines[f"Ours with V{release}, {geometry['users']:,} users"] = values
    for name, values in lines.items():
        yield name, *(f"{value:.1f}".replace("-", "−") for value in values)


def network_figure():
    rows = load("network")["rows"]
    figure, (*curves, cdf) = plots.panels([""] * 3)
    for panel, (measure, words) in zip(curves, output.THROUGHPUTS.items(), strict=True):
        output.against_overhead(panel, rows, measure, f"{words} throughput, Mbit/s")
    output.distributions(cdf, rows, "cdf", "a user's throughput, Mbit/s")
    plots.save(figure, ROOT / "docs/images/network.png")


TABLES = [network_matches, network_rows, network_geometry]
FIGURES = [network_figure]
