"""Compares schemes of reports on the same channels, noise and interference."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from semcsi.data.mimo import MimoChannels
from semcsi.data.sources import Source
from semcsi.errors import InputError
from semcsi.evaluation.results import Result, Row, Scores, describe_run
from semcsi.evaluation.schemes import methods
from semcsi.evaluation.schemes.conditions import Conditions
from semcsi.evaluation.schemes.methods import Estimator, Services
from semcsi.evaluation.schemes.plan import BASELINES, Plan, Setting
from semcsi.evaluation.schemes.trial import trials
from semcsi.evaluation.scorer import Advance, Method, score
from semcsi.evaluation.standings import Standings
from semcsi.reports.config import ReportConfig
from semcsi.reports.scheme import find_scheme

SHARED_FIELDS = (
    *("rank", "max_rank", "cqi_table", "denoise"),
    *("subband", "first_subband", "precoders_per_cqi"),
)
"""The fields of a configuration that the caller may set for all schemes alike."""
USUAL_RANK = 2


def compare(
    schemes: Sequence[Any] | None = None,
    channels: MimoChannels | None = None,
    *,
    bits: Sequence[int] | None = None,
    combinations: Sequence[int] | None = None,
    objectives: Sequence[str] | None = None,
    options: Mapping[str, Any] | None = None,
    conditions: Conditions | None = None,
    seed: int = 0,
    services: Services | None = None,
    workers: int | None = None,
    advance: Advance | None = None,
    **fields: Any,
) -> Result:
    """Score schemes beside eType II and the ideal precoder.

    Args:
        schemes: names, classes or objects. If none is built in, all three that are get added.
        channels: by default 256 users of the built-in UMa sample.
        bits: the budgets for `paths` and your own schemes; by default 32 to 384, or for the
            channel 64 to 1,024.
        combinations: of eType II; by default all that the standard allows.
        objectives: any of `rate` (the default), `sgcs` and `channel`. The standard's schemes get
            the first two. `channel` adds plain NMSE, and the angle-delay baseline.
        options: schemes' own parameters. Each goes to the schemes that have it.
        services: a `Client`, to make the reports through REST.
        workers: threads for a batch; by default, the cores that this process may use.
        advance: is told how many users each batch had.
        fields: any of `SHARED_FIELDS`. `rank` is by default 2, if the UE has two antennas.
    """
    if not isinstance(schemes, list | tuple):
        schemes = [] if schemes is None else [schemes]
    channels = Source().load_mimo() if channels is None else channels
    if not isinstance(channels, MimoChannels):
        raise InputError("channels must be MimoChannels; MimoChannels.of makes them from an array")
    conditions = conditions or Conditions()
    objectives = list(dict.fromkeys(objectives or ["sgcs" if channels.eigenvectors else "rate"]))
    options = dict(options or {})
    if clash := options.keys() & ReportConfig.model_fields:
        raise InputError(f"{min(clash)} is a field of every configuration, and no scheme's option")
    shared = _shared_fields(channels, fields)
    base = ReportConfig(**shared)
    _check(channels, base, conditions, objectives)

    example = next(trials(channels.first(1), base, conditions, seed))
    timings: list[Row] = [{}]
    if conditions.timeline.history > 1:
        timings.append(conditions.timeline.prediction)

    def method(config: ReportConfig, labels: Row) -> Method:
        # No service knows the angle-delay baseline.
        if services is None or str(config.scheme) == BASELINES[1]:
            view = base.replace(history=config.history, ahead=config.ahead)
            return methods.in_process(config, Estimator(view, workers), labels)
        return methods.through(services, config, labels)

    def attempt(config: ReportConfig) -> str:
        steps = method(config, {})
        steps.receive(sent := steps.send(steps.prepare(example)))
        return str(sent.format)

    named = {"bits": bits, "combination": combinations}
    sizes = {name: sorted(set(values)) for name, values in named.items() if values}
    plan = Plan(shared, options, dict(sizes), objectives, attempt)
    plan.add_schemes(schemes)
    scored = [
        replace(
            method(setting.config.replace(**timing), _labels(setting, bool(timing), objectives)),
            size_bytes=_size_bytes(setting) if services is None else None,
            is_baseline=str(setting.config.scheme) in BASELINES,
        )
        for timing in timings
        for setting in plan.settings
    ]
    if conditions.timeline.is_stale or conditions.estimate_noise is not None:
        estimators = (Estimator(base.replace(**timing), workers) for timing in timings)
        scored += [methods.uncompressed(each, "channel" in objectives) for each in estimators]
    scored.append(methods.ideal())

    results = _merge(score(scored, example, trials(channels, base, conditions, seed), advance))
    standings = Standings(results, channels.positions, seed, conditions.group)
    about = describe_run(channels, seed) | {
        "receivers": channels.receivers,
        "config": base.model_dump(include={*shared, "subband", "denoise"} - {"layout"}),
        "options": options,
        "conditions": conditions.to_json(),
        "through": "library" if services is None else "REST",
        "left_out": plan.left_out,
    }
    return Result(about, standings.rows(), standings.matches(), results, channels.ids)


def _shared_fields(channels: MimoChannels, given: Row) -> Row:
    """What every report has. A field that is not set stays out, for each scheme to settle."""
    if unknown := given.keys() - {*SHARED_FIELDS}:
        raise InputError(f"compare takes no {min(unknown)}; a scheme's parameters go in `options`")
    fields = asdict(channels.panel) | {"layout": "3gpp", "tones": channels.tones}
    if channels.eigenvectors:
        fields["subband"] = 1
    fields |= {name: value for name, value in given.items() if value is not None}
    checked = ReportConfig(**fields)
    usual = min(USUAL_RANK, channels.receivers, checked.ports, checked.max_rank or USUAL_RANK)
    return fields | {"rank": checked.rank if "rank" in fields else usual}


def _check(
    channels: MimoChannels, base: ReportConfig, conditions: Conditions, objectives: Sequence[str]
) -> None:
    if base.rank != "auto" and base.rank > channels.receivers:
        held = "layers" if channels.eigenvectors else "UE antennas"
        raise InputError(
            f"rank is {base.rank}, but {channels.name} has {channels.receivers} {held}"
        )
    needs_channels = {
        "rank auto": base.rank == "auto",
        "prediction": conditions.timeline.history > 1,
        "noise on the estimates": conditions.estimate_noise is not None,
        "denoising": base.denoise,
        "interference": conditions.interferers,
        "the objective channel": "channel" in objectives,
        "a subband of several tones": base.subband != 1,
    }
    if channels.eigenvectors and (what := next((n for n, on in needs_channels.items() if on), "")):
        raise InputError(f"{what} needs channels, but {channels.name} holds eigenvectors")


def _labels(setting: Setting, predicted: bool, objectives: Sequence[str]) -> Row:
    contender, config = setting.contender, setting.config
    title = contender.title
    if len(objectives) > 1 and not contender.is_standard and str(config.scheme) not in BASELINES:
        title += f" ({config.objective})"
    labels = methods.name_labels(title, str(config.scheme), setting.name, predicted)
    labels |= {"objective": config.objective, "budget": config.bits}
    labels |= {"combination": config.options.get("combination"), "format": setting.format}
    if config.options:
        labels["options"] = config.options
    if contender.is_standard and config.rank != "auto":
        labels["largest_pmi"] = find_scheme(config.scheme).ue.largest_pmi(config)
    return labels


def _size_bytes(setting: Setting) -> int | None:
    return getattr(find_scheme(setting.config.scheme).ue, "size_bytes", None)


def _merge(results: Sequence[Scores]) -> list[Scores]:
    """One entry for each method and size. A standard scheme keeps its better objective on each
    measure, and is charged the fewer bits and the shorter time.
    """
    alike = defaultdict(list)
    for scores in results:
        alike[scores.labels["method"], scores.labels["setting"]].append(scores)
    merged = []
    for runs in alike.values():
        quickest = min(runs, key=lambda run: sum(run.seconds.values()))
        users, chosen = [run.users for run in runs], {}
        for name in users[0]:
            totals = [np.nansum(measures[name]) for measures in users]
            chosen[name] = int(np.argmin(totals) if name == "bits" else np.argmax(totals))
        if "rank" in chosen:
            chosen["rank"] = chosen["scheduled_rate"]
        seconds = quickest.seconds if "bits" in chosen else {}  # only a report's time means much
        best = Scores(dict(runs[0].labels), seconds, quickest.size_bytes, quickest.is_baseline)
        best.add((name, users[run][name]) for name, run in chosen.items())
        if len(runs) > 1:
            best.labels["objective"] = {
                n: runs[run].labels["objective"] for n, run in chosen.items()
            }
        merged.append(best)
    return merged
