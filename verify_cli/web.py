"""The verifier's only use of the network, and only for an address that the user asked for."""

import http.client
import urllib.error
import urllib.request

from attest.errors import Undecided

TIMEOUT_SECONDS = 30


def fetch(url: str, limit: int) -> bytes:
    """The first `limit` bytes at `url`."""
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            body: bytes = response.read(limit)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Undecided(f"{url} is out of reach ({error})") from None
    return body
