"""The requests of a load test, made beforehand, and the answers that they must get."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import orjson

from semcsi.api import wire
from semcsi.api.endpoint import Endpoint
from semcsi.api.report_parts import config_json, report_request
from semcsi.data.mimo import Band
from semcsi.data.sample import load_sample
from semcsi.data.uma_sample import PANEL, load_uma_sample
from semcsi.evaluation.truth import ground_truth
from semcsi.radio.noise import add_noise
from semcsi.radio.types import Index
from semcsi.reports.config import ReportConfig

USERS = 500
REPORT_BYTES = 2**23  # of all the channels that are sent as reports; 157 users on 52 tones
TIMEOUT_S, RETRIES = 30.0, 2


class Call(NamedTuple):
    """How one hop is asked."""

    path: str
    content_type: str = wire.JSON
    accept: str = wire.JSON


class Workload(NamedTuple):
    to_ue: Call
    bodies: list[bytes]
    """One for each user."""
    to_gnb: Call
    """Its body is the UE's reply."""
    best_beams: Index | None = None


@dataclass(frozen=True)
class Route:
    url: str
    head: bytes
    """The request up to the value of Content-Length."""

    @classmethod
    def of(cls, service: Endpoint, call: Call) -> Route:
        parts = urlsplit(service.url)
        headers = {"host": parts.netloc, "content-type": call.content_type, "accept": call.accept}
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | service.key).items())
        head = f"POST {parts.path}{call.path} HTTP/1.1\r\n{lines}content-length: "
        return cls(service.url, head.encode())

    def request(self, body: bytes) -> bytes:
        return b"%b%d\r\n\r\n%b" % (self.head, len(body), body)


@dataclass(frozen=True)
class Traffic:
    """Lists have one entry for each user. A hop that is not under test has no route."""

    ue: Route | None
    gnb: Route | None
    requests: list[bytes]
    """For the first hop."""
    expected: list[bytes]
    """What the last hop answered while idle."""
    is_best: list[bool] | None
    """Where that is a beam, whether it is the clean channel's best."""


def sample_config(**fields: Any) -> ReportConfig:
    """A configuration for the built-in UMa sample."""
    array = {"columns": PANEL.columns, "rows": PANEL.rows, "polarisations": PANEL.polarisations}
    return ReportConfig(**array | {"layout": "3gpp", "tones": Band().tones} | fields)


def prepare_traffic(
    ue_url: str,
    gnb_url: str,
    *,
    hop: str = "both",
    binary: bool = True,
    bits: int | None = None,
    reports: ReportConfig | None = None,
    cqi: bool = False,
    snr_db: float = 10.0,
    api_key: str | None = None,
) -> Traffic:
    """A bundle's feedback of `bits`, or else `reports`. With `hop` = ue, the gNB is not called."""
    ue = Endpoint("UE", ue_url, api_key, TIMEOUT_S, RETRIES)
    gnb = Endpoint("gNB", gnb_url, api_key, TIMEOUT_S, RETRIES)
    work = _reports(reports, binary, snr_db, cqi) if reports else _pilots(ue, bits, binary, snr_db)
    to_ue, to_gnb = Route.of(ue, work.to_ue), Route.of(gnb, work.to_gnb)

    sent = _answers(ue, work.to_ue, work.bodies)
    if hop == "ue":
        return Traffic(to_ue, None, list(map(to_ue.request, work.bodies)), sent, None)
    decoded, is_best = _answers(gnb, work.to_gnb, sent), None
    if work.best_beams is not None:
        is_best = (work.best_beams == [orjson.loads(body)["beam"] for body in decoded]).tolist()
    if hop == "gnb":
        return Traffic(None, to_gnb, list(map(to_gnb.request, sent)), decoded, is_best)
    return Traffic(to_ue, to_gnb, list(map(to_ue.request, work.bodies)), decoded, is_best)


def _answers(service: Endpoint, call: Call, bodies: list[bytes]) -> list[bytes]:
    read = attrgetter("body")
    return [service.post(call.path, body, read, call.content_type, call.accept) for body in bodies]


def _pilots(ue: Endpoint, bits: int | None, binary: bool, snr_db: float) -> Workload:
    """Ray-traced users of the built-in sample, each to its beam."""
    users, grid = load_sample().subset(USERS, seed=0), ue.fetch_manifest().grid
    pilots = add_noise(users.pilots(grid), snr_db, np.random.default_rng(0))
    options = [] if bits is None else [f"bits={bits}"]
    if binary:
        options.append(f"shape={grid.antennas},{grid.pilots}")
        bodies = [sample.tobytes() for sample in pilots]
    else:
        bodies = [wire.dumps({"pilots": sample}) for sample in pilots]
    to_ue = Call("/v1/encode?" + "&".join(options), wire.BINARY if binary else wire.JSON)
    return Workload(to_ue, bodies, Call("/v1/beam"), ground_truth(users, grid)[0].argmax(axis=1))


def _reports(config: ReportConfig, binary: bool, snr_db: float, cqi: bool) -> Workload:
    """Users of the built-in UMa sample, each to its precoders or its channel."""
    sample = load_uma_sample(Band(tones=config.tones))
    users = REPORT_BYTES // (8 * sample.receivers * config.ports * config.tones)
    clean = sample.first(min(users, USERS)).array()
    flat = clean.reshape(len(clean), -1, config.tones)
    channels = add_noise(flat, snr_db, np.random.default_rng(0)).reshape(clean.shape)
    noise = {"estimate_noise": 10 ** (-snr_db / 10)}
    if cqi or config.rank == "auto":
        noise["noise_power"] = noise["estimate_noise"]
    route = "/v1/csi" if config.objective == "channel" else "/v1/precoders"
    if binary:
        paths, bodies = zip(
            *(report_request(config, one, **noise) for one in channels), strict=True
        )
        return Workload(Call(paths[0], wire.BINARY), list(bodies), Call(route, accept=wire.BINARY))
    shared = {"config": config_json(config)} | noise
    texts = [wire.dumps(shared | {"channel": one}) for one in channels]
    return Workload(Call("/v1/report"), texts, Call(route))
