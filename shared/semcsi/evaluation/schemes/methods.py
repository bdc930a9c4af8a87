"""The ways of answering that a comparison scores: reports, and precoders that cost no bits."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from semcsi.evaluation.results import Row
from semcsi.evaluation.schemes.trial import Answer, Trial
from semcsi.evaluation.scorer import Method
from semcsi.radio.types import Complex
from semcsi.reports import gnb, ue
from semcsi.reports.config import ReportConfig
from semcsi.reports.message import Report

Arguments = dict[str, Any]
"""Of `report`, but for the configuration."""


class Services(Protocol):
    """A `Client`."""

    def report(self, channel: Any, config: ReportConfig) -> Report: ...
    def precoders(self, report: Report) -> Complex: ...
    def csi(self, report: Report, /) -> Complex: ...


@dataclass(frozen=True)
class Library:
    """What the services do, in this process."""

    workers: int | None

    def report(self, channel: Any, config: ReportConfig, **known: Any) -> Report:
        return ue.report(channel, config, workers=self.workers, **known)

    def precoders(self, report: Report) -> Complex:
        return gnb.precoders(report, workers=self.workers)

    def csi(self, report: Report) -> Complex:
        return gnb.csi(report, workers=self.workers)


@dataclass(frozen=True)
class Estimator:
    """Denoises and predicts. Equal ones do so once for all the methods that have them."""

    config: ReportConfig
    workers: int | None

    def __call__(self, trial: Trial) -> tuple[Trial, Arguments]:
        known = trial.arguments(self.config.history)
        if not trial.eigenvectors:
            noise = known.pop("estimate_noise")
            known["channel"] = ue.predict(
                known["channel"], self.config, estimate_noise=noise, workers=self.workers
            )
        return trial, known


def in_process(config: ReportConfig, estimator: Estimator, labels: Row) -> Method:
    library = Library(estimator.workers)
    compression = config.replace(history=1, ahead=0, denoise=False)

    def send(estimated: tuple[Trial, Arguments]) -> Report:
        return library.report(config=compression, **estimated[1])

    return Method(labels, estimator, send, partial(_receive, library))


def through(services: Services, config: ReportConfig, labels: Row) -> Method:
    def send(known: Arguments) -> Report:
        return services.report(config=config, **known)

    prepare = partial(Trial.arguments, history=config.history)
    return Method(labels, prepare, send, partial(_receive, services))


def _receive(services: Services, sent: Report) -> Answer:
    channel = services.csi(sent) if sent.config.objective == "channel" else None
    return Answer(services.precoders(sent), np.asarray(sent.bits), channel)


def uncompressed(estimator: Estimator, with_channel: bool) -> Method:
    def receive(estimated: tuple[Trial, Arguments]) -> Answer:
        trial, known = estimated
        answer = trial.uncompressed(known["channel"])
        return replace(answer, csi=known["channel"]) if with_channel else answer

    labels = name_labels("uncompressed", "uncompressed", predicted=estimator.config.history > 1)
    return Method(labels, estimator, _unchanged, receive)


def ideal() -> Method:
    return Method(name_labels("ideal", "ideal"), _unchanged, _unchanged, Trial.ideal)


def name_labels(title: str, scheme: str, setting: str = "", predicted: bool = False) -> Row:
    method = f"{title}, predicted" if predicted else title
    return {"method": method, "setting": setting, "scheme": scheme, "predicted": predicted}


def _unchanged(given: Any) -> Any:
    return given
