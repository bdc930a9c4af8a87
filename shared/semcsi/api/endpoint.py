"""One service as a client sees it: retries, and errors that name their cause."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import orjson

from semcsi.api import transport, wire
from semcsi.api.transport import Response, TransportError
from semcsi.errors import (
    InputError,
    NotFoundError,
    OverloadedError,
    SemcsiError,
    UnauthorizedError,
    UnreachableError,
    from_code,
)
from semcsi.feedback.manifest import Manifest

Role = Literal["UE", "gNB"]
# A POST route that only this service has, so that a GET there gives 405 and not 404.
TELLTALE_ROUTES: dict[Role, str] = {"UE": "/v1/encode", "gNB": "/v1/beam"}
DEFAULT_RETRIES = 4
FIRST_WAIT_S, LONGEST_WAIT_S, LONGEST_ASKED_WAIT_S = 0.1, 1.0, 5.0
PROXY_FAILURES = 502, 503  # what a proxy answers while the service behind it is down


class Failure(NamedTuple):
    """A try that brought no result."""

    error: SemcsiError
    is_down: bool
    is_busy: bool = False
    asked_wait_s: float | None = None


def _key_headers(api_key: str | None) -> dict[str, str]:
    """The header for `api_key`, or else for `SEMCSI_API_KEY`; none without either."""
    key = (api_key or os.environ.get("SEMCSI_API_KEY", "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("the API key must be printable ASCII")
    return {"authorization": f"Bearer {key}"} if key else {}


def _check_url(url: str, role: Role) -> str:
    """`url` without a closing slash."""
    with suppress(ValueError):  # from a port that is no number
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and not set(" ?#@") & set(url)
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    raise InputError(f"the {role}'s URL must have the form http://HOST:PORT, not {url!r:.80}")


class Endpoint:
    """The arguments are those of `Client`."""

    def __init__(
        self, role: Role, url: str, api_key: str | None, timeout_s: float, retries: int | None
    ) -> None:
        self.role, self.url, self.key = role, _check_url(url, role), _key_headers(api_key)
        self.timeout_s, self.retries = timeout_s, retries
        self._manifest: Manifest | None = None
        self._has_answered = False

    def __str__(self) -> str:
        return f"the {self.role} service at {self.url}"

    def fetch_manifest(self) -> Manifest:
        """What the service runs now."""
        response = self._request("/v1/model", None, {})
        self._manifest = self._read(response, lambda it: Manifest.model_validate_json(it.body))
        return self._manifest

    def last_manifest(self) -> Manifest:
        """What it ran when last asked."""
        return self._manifest or self.fetch_manifest()

    def post[Result](
        self,
        path: str,
        body: bytes,
        read: Callable[[Response], Result],
        content_type: str = wire.JSON,
        accept: str = wire.JSON,
    ) -> Result:
        """What `read` makes of the answer. If it cannot read it, that came from no service."""
        headers = {"content-type": content_type, "accept": accept}
        return self._read(self._request(path, body, headers), read)

    def _read[Result](self, response: Response, read: Callable[[Response], Result]) -> Result:
        try:
            result = read(response)
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise self._foreign(response) from error
        self._has_answered = True
        return result

    def _request(self, path: str, body: bytes | None, headers: dict[str, str]) -> Response:
        deadline, tries, wait = time.monotonic() + self.timeout_s, 0, FIRST_WAIT_S
        retries = DEFAULT_RETRIES if self.retries is None else self.retries
        while isinstance(outcome := self._try(path, body, headers), Failure):
            pause = wait if outcome.asked_wait_s is None else outcome.asked_wait_s
            if outcome.is_down and self._has_answered and self.retries is None:  # a restart
                if (left := deadline - time.monotonic()) <= 0:
                    raise outcome.error
                pause = min(pause, left)
            elif (outcome.is_down or outcome.is_busy) and tries < retries:
                tries += 1
            else:
                raise outcome.error
            time.sleep(min(pause, LONGEST_ASKED_WAIT_S))
            wait = min(2 * wait, LONGEST_WAIT_S)
        return outcome

    def _try(self, path: str, body: bytes | None, headers: dict[str, str]) -> Response | Failure:
        try:
            response = self._send(path, body, headers)
        except TransportError as error:
            # A container's name is unknown while it is down.
            is_down = error.lost or (error.unknown_host and self._has_answered)
            return Failure(self._unreachable(error), is_down)
        if response.status == 200:
            return response
        refusal, asked = self._refusal(path, response), response.header("retry-after")
        return Failure(
            refusal,
            is_down=isinstance(refusal, UnreachableError) and response.status in PROXY_FAILURES,
            is_busy=isinstance(refusal, OverloadedError),
            asked_wait_s=float(asked) if asked.isdecimal() else None,
        )

    def _send(self, path: str, body: bytes | None, headers: dict[str, str]) -> Response:
        lines = [f"{name}: {value}" for name, value in (headers | self.key).items()]
        return transport.send(self.url + path, lines, body, self.timeout_s)

    def _unreachable(self, error: TransportError) -> SemcsiError:
        if error.timed_out:
            return UnreachableError(
                f"{self} timed out after {self.timeout_s:g} s; it may be overloaded or behind a "
                "firewall, or the call may need a longer `timeout`"
            )
        if error.refused:
            return UnreachableError(
                f"{self} refused the connection; check the URL, "
                f"or start it with `semcsi serve {self.role.lower()}`"
            )
        return UnreachableError(f"cannot reach {self}: {error.message}")

    def _foreign(self, response: Response) -> UnreachableError:
        text = response.body[:100].decode(errors="replace")
        return UnreachableError(
            f"the answer from {self.url} is {response.status} {text!r}; that is not a semcsi "
            "service, or a proxy has answered in its place"
        )

    def _refusal(self, path: str, response: Response) -> SemcsiError:
        try:
            content = orjson.loads(response.body)
            error = from_code(content["code"], content["error"])
        except ValueError, KeyError, TypeError:
            return self._foreign(response)
        self._has_answered = True
        if isinstance(error, UnauthorizedError):
            if self.key:
                return UnauthorizedError(f"the API key is wrong for {self}")
            return UnauthorizedError(f"{self} needs an API key: give `api_key` or SEMCSI_API_KEY")
        if isinstance(error, NotFoundError):
            return NotFoundError(self._why_not_found(path.partition("?")[0]))
        return error

    def _why_not_found(self, route: str) -> str:
        for role, telltale in TELLTALE_ROUTES.items():
            with suppress(TransportError):
                if self._send(telltale, None, {}).status != 405:
                    continue
                if role == self.role:
                    return f"{self} has no {route}; it may be an older release than this client"
                return (
                    f"{self.url} was given as the {self.role}'s URL, but it is a {role} service; "
                    "are the two URLs swapped?"
                )
        if base_path := urlsplit(self.url).path:
            return f"the {self.role}'s URL ends in {base_path}; leave that out of {self.url}"
        return f"{self} has no {route}"
