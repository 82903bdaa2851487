"""HTTP over kept connections, with each failure sorted by what to do about it."""

import logging
import time
import weakref
from email.utils import parsedate_to_datetime

import httpx

from greedyfool.core.errors import ModelError, RunStoppedError, TryAgainError, one_line
from greedyfool.models.served.address import TOKEN_VARIABLE, Address


class RejectedError(ModelError):
    """The server will not take this request, however often it is sent."""


class ServerFaultError(TryAgainError):
    """A 500, which some servers also answer to a request that they cannot read."""


class Transport:
    def __init__(self, address: Address, timeout: float, connections: int) -> None:
        self._address = address
        headers = {"Authorization": address.authorization} if address.authorization else {}
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=connections)
        self._client = httpx.Client(headers=headers, timeout=timeout, limits=limits, follow_redirects=False)
        weakref.finalize(self, self._client.close)
        if address.query:  # httpx logs each request's whole URL
            logging.getLogger("httpx").addFilter(lambda record: address.origin not in record.getMessage())

    def send(self, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> httpx.Response:
        address = self._address
        url = address.origin + path + (f"?{address.query}" if address.query else "")
        try:
            response = self._client.request("GET" if body is None else "POST", url, content=body, headers=headers)
        except httpx.RequestError as error:
            problem = f"{address}: {address.scrub(one_line(error))}"
            if "CERTIFICATE_VERIFY_FAILED" in problem:
                raise RunStoppedError(f"{problem}; to trust a private authority, set SSL_CERT_FILE") from None
            raise TryAgainError(problem) from None
        if response.is_success:
            return response
        status = response.status_code
        problem = f"{address} answered {status} {' '.join(address.scrub(response.text).split())[:200]}".strip()
        if status in (401, 403):
            raise RunStoppedError(f"{problem}: put a valid token in {TOKEN_VARIABLE}")
        if 300 <= status < 400:
            raise RunStoppedError(f"{address} redirects, and credentials never follow a redirect: give the final URL")
        if status in (408, 429) or status >= 500:
            raise (ServerFaultError if status == 500 else TryAgainError)(problem, _retry_after(response))
        if status == 404 and body is not None:
            raise TryAgainError(problem)  # a server that has just restarted may not have loaded the model yet
        raise RejectedError(problem)


def _retry_after(response: httpx.Response) -> float | None:
    """The header holds seconds or a date."""
    value = response.headers.get("Retry-After", "").strip()
    try:
        return float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None
