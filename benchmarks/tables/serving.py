"""The tables of speed, memory and overload."""

from benchmarks.results import load

INTERFACES = "Python", "Client", "binary", "JSON", "V2"
SHOWN = (
    *("encode", "encode, 128 bits", "beam", "CSI on the pilots", "CSI on all subcarriers"),
    *("report: paths", "precoders: paths", "report: paths, rank auto and CQI"),
    *("report: channel, 512 bits", "csi: channel, 512 bits", "report: etype2", "report: type1"),
)


def serving():
    servers = load("peers")["servers"]
    yield "", *servers
    for label, measure, show in (
        ("Requests/s, one caller", "one_caller_per_s", "{:,.0f}".format),
        ("Requests/s, 16 callers", "many_callers_per_s", "{:,.0f}".format),
        ("Its setting for 16 callers", "setting", str),
        ("Samples/s in batches of 64", "batches_per_s", lambda rate: f"{64 * rate:,.0f}"),
        ("Two hops, p50 and p99, ms", "two_hops_ms", lambda ms: "{:.2f}, {:.2f}".format(*ms)),
        ("Memory of the UE's processes, MB", "mb", str),
        ("Time to ready, s", "ready_s", "{:.1f}".format),
    ):
        yield label, *(show(each[measure]) for each in servers.values())


def _digits(ms):
    return f"{ms:.2f}" if ms < 10 else f"{ms:,.0f}"


def calls():
    yield "Median, ms", "Python", "Client", "REST, binary", "REST, JSON", "V2"
    for name, sizes in load("interfaces")["median_ms"].items():
        if name not in SHOWN:
            continue
        cells = ([_digits(ms[key]) for ms in sizes.values() if key in ms] for key in INTERFACES)
        yield name, *map(" / ".join, cells)


def sized_calls():
    rows = load("interfaces")["sized_ms"]
    sizes = list(dict.fromkeys(size for row in rows.values() for size in row))
    yield "Median, ms", *sizes
    for name, row in rows.items():
        if name.startswith("report"):
            yield name, *(_digits(row[size]["Python"]) if size in row else "" for size in sizes)


def commands():
    measured = load("interfaces")
    yield "Command", "Seconds", "Peak MB"
    for name, figures in measured["commands"].items():
        if "CSI" not in name:
            yield name, *figures.values()
    for size in ("200 users", "2,000 users"):
        yield f"report, {size}", *measured["report_commands"]["report"][size].values()


def overload():
    stress = load("stress")

    def outcome(run):
        if not run:
            return "none of those tried"
        kinds = f" ({', '.join(run['error_kinds'])})" if run["error_kinds"] else ""
        return (
            "{offered_rate:,.0f}/s offered: {completed:,} of {sent:,} done, {refused:,} refused, "
            "{errors:,} errors{kinds}, {wrong} wrong; p50 {p50_ms:.1f} ms, p99 {p99_ms:.1f} ms"
        ).format(**run, kinds=kinds) + "; the generator was the limit" * run["generator_limited"]

    yield "Test", "Result"
    yield "Highest rate with 99% inside 2.46 ms", outcome(stress["sustained"])
    yield "At least twice that, over 500 connections to each service", outcome(stress["soak"])
    checked = "{right:,} right, {refused:,} refused, {failed} failed, {wrong} wrong"
    yield "Reports of every kind in that run", checked.format(**stress["soak"]["reports"])
    memory = stress["soak"]["ue_and_gnb_mb"].items()
    yield (
        "Memory of UE and gNB in that run",
        "; ".join(f"{k}: {a} and {b} MB" for k, (a, b) in memory),
    )
    yield "The gNB killed and restarted", outcome(stress["restart"])
    flood = "{served_per_s:,} served/s; slowest probe {slowest_probe_ms} ms; "
    flood += "of a checked caller's answers {right} right, {refused} refused, {wrong} wrong"
    yield "500 connections, all busy", flood.format(**stress["flood"], **stress["flood"]["checked"])
    peaks = "UE {ue[mb]} MB, gNB {gnb[mb]} MB".format(**stress["peak"])
    yield "Peak memory under the heaviest requests, sent at once", peaks
    waits = [list(row.values()) for row in stress["beside_long_requests"].values()]
    longest = "{} ms for 8 floats, {} ms for a report".format(*map(max, zip(*waits, strict=True)))
    yield "Longest wait beside the longest requests", longest
    rates = stress["requests_per_s_by_workers"].values()
    yield "One and two workers, 128-bit encoder", "{:,} and {:,} requests/s".format(*rates)


TABLES = [serving, calls, sized_calls, commands, overload]
