"""The tables of speed, memory and overload."""

from benchmarks.results import load

INTERFACES = "Python", "Client", "binary", "JSON", "V2"
ON_RELEASED = "mosec on 0.1.0's graph"


def speed():
    yield "Server", "Requests/s, 16 callers", "Pilots to beam, p50"
    for name, figures in load("peers")["servers"].items():
        if name != ON_RELEASED:
            yield (
                name,
                f"{figures['many_callers_per_s']:,.0f}",
                f"{figures['two_hops_ms'][0]:.2f} ms",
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
        yield label, *(show(each[measure]) if measure in each else "" for each in servers.values())


def floors():
    servers, measured = load("peers")["servers"], load("floors")
    ours, mlserver = servers["semcsi"], servers["MLServer"]

    def at_least(label, ratio, floor):
        return label, f"{ratio:.2f}×", f"at least {floor:g}×", "yes" if ratio >= floor else "**no**"

    def at_most(label, ratio, floor):
        return label, f"{ratio:.2f}×", f"at most {floor:g}×", "yes" if ratio <= floor else "**no**"

    yield "Ratio", "Measured", "Target", "Met"
    for size, label in (("alone", "one sample"), ("batch", "16 samples")):
        now, released = measured["graph_ms"][size].values()
        yield at_least(f"The encoder graph's speed to 0.1.0's, {label}", released / now, 2)
    for peer, targets in (("mosec", (1.25, 1)), (ON_RELEASED, (1.5, 1.5))):
        rates = {"one caller": "one_caller_per_s", "16 callers": "many_callers_per_s"}
        for (label, rate), floor in zip(rates.items(), targets, strict=True):
            yield at_least(
                f"Requests/s to {peer}, {label}", ours[rate] / servers[peer][rate], floor
            )
    for index, rank in enumerate(("p50", "p99")):
        ratio = ours["two_hops_ms"][index] / mlserver["two_hops_ms"][index]
        yield at_most(f"Time of two hops to MLServer's, {rank}", ratio, 0.5)
    ratio = mlserver["batches_per_s"] / ours["batches_per_s"]
    yield at_most("Time of a batch of 64 to MLServer's", ratio, 0.5)
    client, socket = measured["two_hops_ms"].values()
    yield at_most("Time of two hops through `Client` to a raw socket's", client / socket, 1.5)
    for scheme, ms in measured["report_ms"].items():
        for size, label in (("single", "one user"), ("batch", "256 users")):
            rest, local = (
                ms[f"{size} report {way}"] + ms[f"{size} precoders {way}"]
                for way in ("through REST", "in process")
            )
            label = f"Time of `{scheme}` through both services to that in process, {label}"
            yield at_most(label, rest / local, 1.3)


def calls():
    def digits(ms):
        return f"{ms:.2f}" if ms < 10 else f"{ms:.0f}"

    yield "Median, ms", "Python", "Client", "REST, binary", "REST, JSON", "V2, binary"
    for name, sizes in load("interfaces")["median_ms"].items():
        cells = ([digits(ms[key]) for ms in sizes.values() if key in ms] for key in INTERFACES)
        yield name, *map(" / ".join, cells)


def commands():
    yield "Command", "Seconds", "Peak MB"
    for name, figures in load("interfaces")["commands"].items():
        yield name, *figures.values()


def shortcuts():
    yield "Shortcut", "Measure", "With", "Without"
    for name, figures in load("shortcuts")["shortcuts"].items():
        yield name, figures["measure"], *(f"{figures[side]:,.1f}" for side in ("with", "without"))


def batches():
    means = load("shortcuts")["mean_batch_by_callers"]
    yield "Callers", *means
    yield "Mean batch", *means.values()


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
    memory = stress["soak"]["ue_and_gnb_mb"].items()
    yield (
        "Memory of UE and gNB in that run",
        "; ".join(f"{k}: {a} and {b} MB" for k, (a, b) in memory),
    )
    yield "The gNB killed and restarted", outcome(stress["restart"])
    flood = "{served_per_s:,} served/s; slowest probe {slowest_probe_ms} ms; "
    flood += "of a checked caller's answers {right} right, {refused} refused, {wrong} wrong"
    yield "500 connections, all busy", flood.format(**stress["flood"], **stress["flood"]["checked"])
    for name, times in stress["p50_and_p99_ms_beside"].items():
        yield f"One 8-float caller beside {name}", "p50 {} ms, p99 {} ms".format(*times)
    peaks = "UE {ue[mb]} MB, gNB {gnb[mb]} MB".format(**stress["peak"])
    yield "Peak memory under the heaviest requests, sent at once", peaks
    rates = stress["requests_per_s_by_workers"].values()
    yield "One and two workers, 128-bit encoder", "{:,} and {:,} requests/s".format(*rates)


TABLES = [speed, serving, floors, calls, commands, shortcuts, batches, overload]
