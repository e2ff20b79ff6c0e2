"""One client for every service that advbench posts JSON to."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from advbench.core.errors import InputError
from advbench.messages.escaping import printable
from advbench.messages.progress import log

CONTENT_STATUSES = (400, 413, 422)
"""The service objects to what this request holds."""
_PASSING_STATUSES = (408, 409, 429, 500, 502, 503, 504)
_TOO_FAST = 429
_BUSY_STATUSES = (_TOO_FAST, 502, 503)
"""The service is overloaded, or is starting."""
_RETRIES = 5
_FIRST_PAUSE, _LAST_PAUSE = 0.25, 30.0
_PATIENCE = 300.0
_SLOWER, _FASTER = 1.5, 0.98
_SHOWN_CHARACTERS = 200
_SHORTEST_SECRET = 4

# httpx logs each request's whole URL, whose query may hold a key.
_posting = ContextVar("posting", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _posting.get())


def public_url(url: str) -> str:
    """Return a URL without its credentials, query and fragment, or raise `InputError` if it is none."""
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable():
        raise InputError("The endpoint's address is no URL. Write it as http(s)://HOST[:PORT]/PATH.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@dataclass(frozen=True)
class _Request:
    content: bytes | None
    on_send: Callable[[], None] | None = None


class _Pace:
    """Spaces requests. The gap widens when the service says that they come too fast, and narrows while it answers."""

    def __init__(self, requests_per_minute: float) -> None:
        self._gap = self._narrowest = self._widest = 60 / requests_per_minute
        self._lock = threading.Lock()
        self._sent = self._answered = time.monotonic() - self._gap

    def wait(self) -> None:
        with self._lock:
            if (pause := self._sent + self._gap - time.monotonic()) > 0:
                time.sleep(pause)
            self._sent = time.monotonic()

    def speed_up(self) -> None:
        self._answered = time.monotonic()
        self._gap = max(self._narrowest, self._gap * _FASTER)

    def slow_down(self, asked_pause: float, attempt: int) -> None:
        # Some services shed a share of their requests at any rate. So the gap grows only as far as there is evidence
        # for: a pause that was asked for, or a wait that was too short for a retry as well.
        needed = max(asked_pause, time.monotonic() - self._answered if attempt else 0)
        self._widest = max(self._widest, 2 * min(needed, _LAST_PAUSE))
        # Later refusals of one request tell of a spent quota, and not of the rate.
        if attempt <= 1:
            self._gap = min(self._widest, self._gap * _SLOWER)


class HttpClient:
    """Posts JSON to one URL, with a rate that adapts, a time-out and retries. Threads may share it.

    `retries` is the most further tries of one request. By default it is 5, and as many as five minutes hold while the
    service says that it is busy or starting.

    The token is read from the environment. It goes to that URL alone, since no redirect is followed, and is cut out of
    every message. Once the service is found to be down, every later `post` fails at once.
    """

    class Failure(InputError):
        """No usable reply. `status` is the HTTP status, if one came, and `body` the reply's text."""

        def __init__(self, message: str, status: int | None = None, body: str = "") -> None:
            super().__init__(message)
            self.status, self.body = status, body

    def __init__(
        self,
        url: str,
        *,
        token_variable: str,
        token_header: str = "Authorization",
        timeout: float = 60,
        retries: int | None = None,
        requests_per_minute: float = 600,
    ) -> None:
        import httpx

        self.name = public_url(url)
        token = os.environ.get(token_variable, "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{token_variable} holds characters that no token has. Set it again.")
        headers = {"Content-Type": "application/json"}
        if token:
            headers[token_header] = f"Bearer {token}" if token_header.lower() == "authorization" else token
        self._client = httpx.Client(headers=headers, timeout=timeout, follow_redirects=False)
        self._url, self._token_variable, self._timeout = url, token_variable, timeout
        self._retries = _RETRIES if retries is None else retries
        self._patience = _PATIENCE if retries is None else 0.0
        self._secrets = _secrets(url, token)
        self._pace = _Pace(requests_per_minute)
        self._not_before = 0.0
        self._was_reached = False
        self._known_good: _Request | None = None
        self._outage: Exception | None = None

    def post(self, body: object, on_send: Callable[[], None] | None = None) -> Any:
        """Return the decoded reply, or raise `HttpClient.Failure` or `TimeoutError`.

        `on_send` is called each time before this body is sent, retries included, and may raise to stop it.
        """
        if self._outage is not None:
            raise self._outage.with_traceback(None)
        request = _Request(json.dumps(body).encode(), on_send)
        try:
            reply = self._send_with_retries(request)
        except (self.Failure, TimeoutError) as error:
            if self._is_down(error):
                self._outage = error
            raise
        self._known_good = min(self._known_good or request, request, key=lambda each: len(each.content or b""))
        return reply

    def get(self) -> Any:
        """Return the decoded reply to a GET of the URL, or raise as `post` does."""
        return self._send_with_retries(_Request(None))

    def _is_down(self, error: Exception) -> bool:
        if self._known_good is None or self._asked_pause > _PATIENCE:
            return getattr(error, "status", None) not in CONTENT_STATUSES
        return not self._answers_again(self._send if self._may_pass(error) else self._send_with_retries)

    def _answers_again(self, send: Callable[[_Request], Any]) -> bool:
        """One text can make a healthy service fail or hang. A request that worked before tells the two apart."""
        if self._known_good is None:
            return False
        try:
            send(self._known_good)
        except (self.Failure, TimeoutError):
            return False
        return True

    @property
    def _asked_pause(self) -> float:
        return self._not_before - time.monotonic()

    def _may_pass(self, error: Exception) -> bool:
        if not isinstance(error, self.Failure):
            return True
        if error.status is None:
            return self._was_reached
        return error.status in _PASSING_STATUSES and self._asked_pause <= _PATIENCE

    def _is_busy(self, status: int | None) -> bool:
        return status == _TOO_FAST or (status in _BUSY_STATUSES and not self._answers_again(self._send))

    def _send_with_retries(self, request: _Request) -> Any:
        deadline, attempt, pause = time.monotonic() + self._patience, 0, _FIRST_PAUSE
        while True:
            try:
                return self._send(request)
            except (self.Failure, TimeoutError) as error:
                status = getattr(error, "status", None)
                if not self._may_pass(error):
                    raise
                if attempt >= self._retries and not (time.monotonic() < deadline and self._is_busy(status)):
                    raise
            if status == _TOO_FAST:
                self._pace.slow_down(self._asked_pause, attempt)
            if attempt == self._retries:
                log.warning("%s answers HTTP %d. Waiting for it, %d s at most.", self.name, status, self._patience)
            time.sleep(pause)
            attempt, pause = attempt + 1, min(2 * pause, _LAST_PAUSE)

    def _send(self, request: _Request) -> Any:
        import httpx

        while (pause := self._asked_pause) > 0:
            if pause > _PATIENCE:
                raise self.Failure(f"{self.name} asks for a pause of {pause:.0f} s. Run this again after it.", 429)
            time.sleep(pause)
        self._pace.wait()
        if request.on_send is not None:
            request.on_send()
        try:
            response, content = self._exchange(request.content)
        except (httpx.TimeoutException, TimeoutError):
            raise TimeoutError(
                f"{self.name} gave no reply in {self._timeout:g} s. Check it, or raise timeout."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self._was_reached |= isinstance(error, httpx.ReadError | httpx.WriteError | httpx.RemoteProtocolError)
            cause = self._shown(f"{type(error).__name__}: {error}")
            raise self.Failure(f"{self.name} cannot be reached ({cause}). Check the address and the service.") from None
        self._was_reached = True
        if not response.is_success:
            raise self._refusal(response.status_code, content, response.headers.get("Retry-After", ""))
        self._pace.speed_up()
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise self.Failure(f"{self.name} did not answer with JSON. Check the path.", response.status_code) from None

    def _exchange(self, content: bytes | None) -> tuple[Any, bytes]:
        """httpx times each read, so a reply that trickles in needs a deadline of its own."""
        deadline, chunks = time.monotonic() + self._timeout, []
        posting = _posting.set(True)
        try:
            with self._client.stream("GET" if content is None else "POST", self._url, content=content) as response:
                for chunk in response.iter_bytes():
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    chunks.append(chunk)
        finally:
            _posting.reset(posting)
        return response, b"".join(chunks)

    def _refusal(self, status: int, content: bytes, retry_after: str) -> Failure:
        pause = _seconds(retry_after) if status in _PASSING_STATUSES else 0
        self._not_before = max(self._not_before, time.monotonic() + pause)
        # A service that rejects a token often quotes a part of it, which cannot be recognised and cut out.
        body = "" if status == 401 else self._without_secrets(content.decode(errors="replace"))
        if status in (401, 403):
            mend = f"Check the token in {self._token_variable}."
        elif status < 400:
            body, mend = "", "No redirect is followed, so give the final URL."
        elif pause > _PATIENCE:
            mend = f"It asks for a pause of {pause:.0f} s. Run this again after it."
        elif status == _TOO_FAST:
            mend = "Check your quota there."
        else:
            mend = "Check the service, the URL and the request."
        said = f": {self._shown(body)}" if body.strip() else ""
        return self.Failure(f"{self.name} answered HTTP {status}{said}. {mend}", status, body)

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _shown(self, text: str) -> str:
        return printable(" ".join(self._without_secrets(text).split())[:_SHOWN_CHARACTERS])


def _secrets(url: str, token: str) -> list[str]:
    parts = urlsplit(url)
    in_url = [parts.query, parts.username or "", parts.password or "", *(value for _, value in parse_qsl(parts.query))]
    found = [token, *(secret for secret in in_url if len(secret) >= _SHORTEST_SECRET)]
    spellings = {spelt for secret in found if secret for spelt in (secret, unquote(secret), json.dumps(secret)[1:-1])}
    return sorted(spellings, key=len, reverse=True)


def _seconds(retry_after: str) -> float:
    """Retry-After holds seconds or a date."""
    if date := parsedate_tz(retry_after):
        return mktime_tz(date) - time.time()
    return float(retry_after) if retry_after.replace(".", "", 1).isdecimal() else 0
