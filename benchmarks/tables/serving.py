"""The tables of speed, memory and overload."""

from benchmarks.results import load

INTERFACES = "Python", "Client", "binary", "JSON", "V2"


def speed():
    yield "Server", "Requests/s, 16 callers", "Pilots to beam, p50"
    for name, figures in load("peers")["servers"].items():
        yield name, f"{figures['many_callers_per_s']:,.0f}", f"{figures['two_hops_ms'][0]:.2f} ms"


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


def beside_mosec():
    yield "", "semcsi", "mosec", "semcsi's speed over mosec's"
    ours, theirs = load("beside_mosec")["servers"].values()
    for label, measure, samples in (
        ("Requests/s, one caller", "one_caller_per_s", 1),
        ("Requests/s, 16 callers", "many_callers_per_s", 1),
        ("Samples/s in batches of 64", "batches_per_s", 64),
    ):
        rates = (f"{samples * server[measure]:,.0f}" for server in (ours, theirs))
        yield label, *rates, f"{ours[measure] / theirs[measure]:.2f}"


def _digits(ms):
    return f"{ms:.2f}" if ms < 10 else f"{ms:,.0f}"


def calls():
    yield "Median, ms", "Python", "Client", "REST, binary", "REST, JSON", "V2"
    for name, sizes in load("interfaces")["median_ms"].items():
        cells = ([_digits(ms[key]) for ms in sizes.values() if key in ms] for key in INTERFACES)
        yield name, *map(" / ".join, cells)


def _by_size(heading, rows, show):
    sizes = list(dict.fromkeys(size for row in rows.values() for size in row))
    yield heading, *sizes
    for name, row in rows.items():
        yield name, *(show(row[size]) if size in row else "" for size in sizes)


def sized_calls():
    def show(ms):
        return " / ".join(_digits(ms[key]) if key in ms else "–" for key in INTERFACES[:4])

    return _by_size("Median, ms", load("interfaces")["sized_ms"], show)


def report_commands():
    rows = load("interfaces")["report_commands"]
    return _by_size("Command", rows, lambda cost: "{seconds:.1f} s, {peak_mb} MB".format(**cost))


def commands():
    yield "Command", "Seconds", "Peak MB"
    for name, figures in load("interfaces")["commands"].items():
        yield name, *figures.values()


def shortcuts():
    yield "Shortcut", "Measure", "With", "Without"
    for name, figures in load("shortcuts")["shortcuts"].items():
        yield name, figures["measure"], *(f"{figures[side]:,.1f}" for side in ("with", "without"))


def long_requests():
    yield (
        "Long request",
        "Longest wait for 8 floats, ms",
        "For a report, ms",
        "Work after it leaves, s",
    )
    for name, figures in load("stress")["beside_long_requests"].items():
        yield name, *figures.values()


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
    rates = stress["requests_per_s_by_workers"].values()
    yield "One and two workers, 128-bit encoder", "{:,} and {:,} requests/s".format(*rates)


TABLES = [
    speed,
    serving,
    beside_mosec,
    calls,
    sized_calls,
    commands,
    report_commands,
    shortcuts,
    overload,
    long_requests,
]
