"""A result in words, and the tables of the bits that match a baseline."""

from collections import defaultdict
from collections.abc import Iterable

from semcsi.evaluation.results import Row
from semcsi_console.output.tables import Sheet

CONDITIONS = {
    "interferers": "{interferers} × {interferer_rank} interfering layers at {inr_db:g} dB INR",
    "delay_ms": "a delay of {delay_ms:g} ms",
    "period_ms": "a report every {period_ms:g} ms",
    "loss": "{loss:.1%} of reports lost",
}
"""What to say of each condition that is not zero."""


def describe(report: Row) -> str:
    parts = [f"{report['users']} users of {report['description']}"]
    if "conditions" in report:
        parts += _set_up(report)
    return "; ".join(parts)


def _set_up(report: Row) -> Iterable[str]:
    config, stated = report["config"], report["conditions"]
    if "columns" not in report["parameters"]:  # or the source has said it
        yield "{columns} × {rows} × {polarisations} ports".format(**config)
    yield f"rank {config['rank']}"
    yield from (f"{name} {value}" for name, value in report["options"].items())
    if "rate" in report["rows"][0]:
        yield "one user at {snr_db:g} dB, {group} at {group_snr_db:g} dB".format(**stated)
    if stated["estimate_snr_db"] != "inf":
        yield f"estimates at {stated['estimate_snr_db']:g} dB"
    yield from (text.format(**stated) for name, text in CONDITIONS.items() if stated[name])


def needed_bits(match: Row) -> str:
    """With the 95% interval, which is open where a resample never reached the baseline."""
    value, low, high = match["bits"].values()
    if match["found"] == "between":
        return f"{value:.0f} ({low:.0f} to {f'{high:.0f}' if high else 'more'})"
    return f"at most {value:.0f}" if match["found"] == "at most" else "not reached"


def match_sheets(report: Row) -> Iterable[Sheet]:
    """One for each method and baseline, if the method matches it anywhere."""
    for (method, baseline), own in _by_pair(report).items():
        if any(match["bits"]["value"] for match in own):
            measures = dict.fromkeys(match["measure"] for match in own)
            cells = {(match["setting"], match["measure"]): needed_bits(match) for match in own}
            sizes = {match["setting"]: match["baseline_bits"] for match in own}
            yield Sheet(
                f"Bits with which {method} matches {baseline}, with paired 95% intervals",
                [baseline, "its bits", *(f"the same\n{_name(m, report)}" for m in measures)],
                [[size, n, *(cells[size, m] for m in measures)] for size, n in sizes.items()],
            )


def headlines(report: Row) -> Iterable[str]:
    """The share of each baseline's bits that each method needs, on the weightiest measure."""
    for (method, baseline), matches in _by_pair(report).items():
        measure = matches[0]["measure"]
        own = [match for match in matches if match["measure"] == measure]
        if met := [match for match in own if match["found"] != "not reached"]:
            shares = sorted(match["bits"]["value"] / match["baseline_bits"] for match in met)
            span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (shares[0], shares[-1])))
            bound = "at most " if any(match["found"] == "at most" for match in met) else ""
            part = f", at {len(met)} of its {len(own)} sizes" if len(met) < len(own) else ""
            aim = f"{baseline}'s {_name(measure, report)}"
            yield f"{method} matches {aim} with {bound}{span} of its bits{part}."


def _by_pair(report: Row) -> dict[tuple[str, str], list[Row]]:
    pairs = defaultdict(list)
    for match in report["matches"]:
        pairs[match["method"], match["baseline"]].append(match)
    return pairs


def _name(measure: str, report: Row) -> str:
    return {
        "group_rate": f"rate for {report['conditions']['group']} users",
        "rate": "rate for one user",
        "sgcs": "SGCS",
        "plain_nmse_db": "plain NMSE",
    }[measure]
