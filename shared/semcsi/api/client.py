"""The two services, with the methods and results of `Encoder` and `Decoder`."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import httpx
import numpy as np
import orjson
from pydantic import ValidationError

from semcsi.api import wire
from semcsi.api.limits import MAX_BATCH, MAX_REPLY_ENTRIES
from semcsi.errors import InputError, UnreachableError, from_code
from semcsi.feedback.decoder import Candidates, select_subcarriers
from semcsi.feedback.manifest import Manifest
from semcsi.feedback.message import Feedback
from semcsi.radio.layout import check_layout
from semcsi.radio.shapes import as_array, check_samples, find_axes
from semcsi.radio.types import Array, Complex

UE_URL, GNB_URL = "http://127.0.0.1:8001", "http://127.0.0.1:8002"
UPLOAD_BYTES = 2**22  # of one request; larger ones are no faster
MAX_WAIT_S = 5.0


def key_headers(api_key: str | None) -> dict[str, str]:
    key = (api_key or os.environ.get("SEMCSI_API_KEY", "")).strip()
    if not (key.isascii() and key.isprintable()):  # httpx's own error would quote the key
        raise InputError("the API key must be printable ASCII")
    return {"authorization": f"Bearer {key}"} if key else {}


class Client:
    """Keeps its connections open, splits large batches, and raises what the service reported.

    Args:
        api_key: by default `SEMCSI_API_KEY`.
        timeout: seconds to wait for each step of a request.
        retries: further tries after a lost connection or a 503. No route changes any state, so
            that is safe. A time-out is not tried again, since that would only add to the load.
    """

    def __init__(
        self,
        ue_url: str = UE_URL,
        gnb_url: str = GNB_URL,
        *,
        api_key: str | None = None,
        timeout: float = 30.0,
        retries: int = 4,
    ) -> None:
        self.ue_url, self.gnb_url = ue_url.rstrip("/"), gnb_url.rstrip("/")
        self._retries = retries
        self._headers = key_headers(api_key)
        self._timeout = {"timeout": httpx.Timeout(timeout).as_dict()}
        # The bare transport: cookies, redirects and proxies would only cost time on each call.
        self._http = httpx.HTTPTransport(limits=httpx.Limits(keepalive_expiry=300))
        self._urls: dict[str, httpx.URL] = {}

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def manifest(self) -> Manifest:
        """The gNB's."""
        return self.fetch_manifest(self.gnb_url)

    @cached_property
    def ue_manifest(self) -> Manifest:
        return self.fetch_manifest(self.ue_url)

    def encode(
        self, pilots: Any, *, layout: str = "3gpp", bits: int | None = None, axes: str | None = None
    ) -> Feedback:
        """As `Encoder.encode`."""
        grid, array = self.ue_manifest.grid, as_array(pilots)
        self.ue_manifest.check_bits(bits)
        found = find_axes(array.shape, array.dtype, grid, axes)
        samples = found.pilots(array, grid)
        options = f"layout={check_layout(layout)}" + ("" if bits is None else f"&bits={bits}")
        size = min(MAX_BATCH, max(1, UPLOAD_BYTES // samples[0].nbytes))
        parts = []
        for start in range(0, len(samples), size):
            part = samples[0] if found.single else samples[start : start + size]
            url = f"{self.ue_url}/v1/encode?{options}&shape={','.join(map(str, part.shape))}"
            try:
                reply = self._request(url, part.tobytes(), {"content-type": wire.BINARY})
            except InputError as error:
                check_samples(samples)  # names the sample by its place in the whole batch
                raise error.counted_from(start) from None
            parts.append(wire.read_feedback(reply.content))
        feedback = Feedback.join(parts)
        exact = {n: getattr(feedback, n) for n in ("embedding", "power_db")}
        narrowed: dict[str, Any] = {n: np.float32(v) for n, v in exact.items() if np.ndim(v)}
        return replace(feedback, **narrowed)

    def beam(self, feedback: Feedback) -> Any:
        """As `Decoder.beam`."""
        return self._integers("beam", feedback)

    def rank(self, feedback: Feedback) -> Any:
        """As `Decoder.rank`."""
        return self._integers("rank", feedback)

    def candidates(self, feedback: Feedback, top_k: int) -> Candidates:
        """As `Decoder.candidates`."""
        replies = self._json("beam", feedback, top_k=top_k)
        beams, scores = (_joined([r[name] for r in replies]) for name in ("candidates", "scores"))
        return Candidates(beams, scores.astype(np.float32))

    def precoder(self, feedback: Feedback) -> Complex:
        """As `Decoder.precoder`."""
        replies = self._json("beam", feedback, precoder=True)
        real, imag = (_joined([r["precoder"][part] for r in replies]) for part in ("real", "imag"))
        weights: Complex = (real + 1j * imag).astype(np.complex64)
        return weights

    def csi(self, feedback: Feedback, *, subcarriers: str = "pilots") -> Complex:
        """As `Decoder.csi`."""
        grid = self.manifest.grid
        shape = grid.antennas, len(select_subcarriers(grid, subcarriers))
        size = min(MAX_BATCH, max(1, MAX_REPLY_ENTRIES // 8 // (shape[0] * shape[1])))
        channel = np.empty((len(feedback), *shape), np.complex64)
        replies = self._ask("csi", feedback, size, wire.BINARY, subcarriers=subcarriers)
        for start, reply in zip(range(0, len(channel), size), replies, strict=True):
            stated = wire.parse_shape(reply.headers[wire.SHAPE_HEADER])
            channel[start : start + size] = wire.read_binary(reply.content, stated)
        return channel[0] if feedback.single else channel

    def _integers(self, route: str, feedback: Feedback) -> Any:
        values = _joined([reply[route] for reply in self._json(route, feedback)])
        return int(values) if feedback.single else values

    def _json(self, route: str, feedback: Feedback, **options: Any) -> list[Any]:
        replies = self._ask(route, feedback, MAX_BATCH, wire.JSON, **options)
        return [orjson.loads(reply.content) for reply in replies]

    def _ask(
        self, route: str, feedback: Feedback, size: int, accept: str, **options: Any
    ) -> Iterator[httpx.Response]:
        for index, part in enumerate(feedback.split(size)):
            body = wire.dumps(wire.feedback_json(part) | options)
            try:
                yield self._request(f"{self.gnb_url}/v1/{route}", body, {"accept": accept})
            except InputError as error:
                raise error.counted_from(index * size) from None

    def fetch_manifest(self, url: str) -> Manifest:
        """What the service at `url` runs now."""
        try:
            return Manifest.model_validate_json(self._request(f"{url}/v1/model").content)
        except ValidationError:
            raise UnreachableError(f"{url} is not a semcsi service") from None

    def _request(self, url: str, body: bytes | None = None, headers: Any = None) -> httpx.Response:
        attempt = 0
        while True:
            wait = min(0.1 * 2**attempt, MAX_WAIT_S)
            last, attempt = attempt >= self._retries, attempt + 1
            try:
                reply = self._send(url, body, self._headers | (headers or {}))
            except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
                if last:
                    raise UnreachableError(f"cannot reach {url}: {error}") from error
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise UnreachableError(f"no answer from {url}: {error!r}") from error
            else:
                if reply.status_code == 200:
                    return reply
                if last or reply.status_code != 503:
                    raise _reported(url, reply)
                if (after := reply.headers.get("retry-after", "")).isdecimal():
                    wait = min(float(after), MAX_WAIT_S)
            time.sleep(wait)

    def _send(self, url: str, body: bytes | None, headers: dict[str, str]) -> httpx.Response:
        if url not in self._urls:
            self._urls[url] = httpx.URL(url)
        method = "GET" if body is None else "POST"
        request = httpx.Request(
            method, self._urls[url], content=body, headers=headers, extensions=self._timeout
        )
        reply = self._http.handle_request(request)
        try:
            reply.read()
        finally:
            reply.close()
        return reply


def _joined(parts: list[Any]) -> Array:
    return np.array(parts[0]) if len(parts) == 1 else np.concatenate(parts)


def _reported(url: str, reply: httpx.Response) -> Exception:
    try:
        content = orjson.loads(reply.content)
        return from_code(content["code"], content["error"])
    except (ValueError, KeyError, TypeError):
        return UnreachableError(f"{url} answered {reply.status_code}: {reply.text[:100]!r}")
