"""HTTP range requests to the model hub, with retries."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack
from http import HTTPStatus
from typing import Any, Self

MAX_RETRIES = 5
RETRY_DELAY_SECONDS = 1.0
TIMEOUT_SECONDS = 60

logger = logging.getLogger(__name__)


class DownloadError(Exception):
    """A request failed, after any retries."""

    @classmethod
    def from_error(cls, error: Exception) -> Self:
        """Wrap an error of the hub's client, which passes on those of its HTTP library with no common base class.

        Args:
            error: Any exception.

        Returns:
            An error with the first line of its message, or else its type name.
        """
        return cls(str(error).strip().partition("\n")[0] or type(error).__name__)


class RemoteFileNotFoundError(DownloadError):
    """The server answered 404."""


def open_response(stack: ExitStack, method: str, url: str, byte_range: str = "") -> Any:
    """Send a request, and return its response with the body unread.

    Statuses 429 and 5xx are retried, after the server's Retry-After. Connection errors are not, so that a user with no
    network is told at once.

    Args:
        stack: Closes the response.
        method: HTTP method.
        url: Address of a file on the hub.
        byte_range: Value of the Range header, if any.

    Raises:
        DownloadError: If the request fails.
    """
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_stream_backoff

    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": byte_range} if byte_range else {})
    retries: dict[str, Any] = {"max_retries": MAX_RETRIES, "base_wait_time": RETRY_DELAY_SECONDS}
    request = http_stream_backoff(
        method,  # type: ignore[arg-type]
        url,
        headers=headers,
        timeout=TIMEOUT_SECONDS,
        retry_on_exceptions=(),
        **retries,
    )
    response = None
    try:
        response = stack.enter_context(request)
        hf_raise_for_status(response)
    except Exception as error:
        is_missing = response is not None and response.status_code == HTTPStatus.NOT_FOUND
        raise (RemoteFileNotFoundError if is_missing else DownloadError).from_error(error) from None
    return response


class RemoteFile:
    """Reads byte ranges of a file in increasing order. If the server ignores Range, one response serves them all."""

    def __init__(self, url: str) -> None:
        """Prepare to read url. The first read sends the first request."""
        self.url = url
        self.supports_ranges = True
        self._stack = ExitStack()
        self._chunks: Iterator[bytes] = iter(())
        self._buffer = b""  # received and not yet consumed; it starts at self._position
        self._position, self._response_end = 0, 0.0
        self._has_connected = False

    def close(self) -> None:
        """Close the current response. A later read sends a new request."""
        self._stack.close()
        self._buffer, self._position, self._response_end = b"", 0, 0.0

    def read_range(self, start: int, end: int, request_end: int = 0) -> Iterator[bytes]:
        """Yield the bytes from start to end in chunks, and resume after a broken connection.

        Args:
            start: Offset of the first byte.
            end: Offset after the last byte.
            request_end: Where a new request ends, if the following reads continue to there without a gap.

        Raises:
            DownloadError: If the first request fails, or MAX_RETRIES retries in a row make no progress.
        """
        failure_count = 0
        while start < end:
            try:
                if not self._position <= start < self._response_end:
                    self._send_request(start, max(end, request_end))
                chunk = self._read_chunk(start, end)
            except DownloadError as error:
                self.close()
                if not self._has_connected:
                    raise
                if (failure_count := failure_count + 1) > MAX_RETRIES:
                    raise DownloadError(f"{error}\nThe next run resumes the download.") from None
                logger.info("The download was interrupted (%s). Retry %d of %d.", error, failure_count, MAX_RETRIES)
                time.sleep(RETRY_DELAY_SECONDS * 2 ** (failure_count - 1))
            else:
                start, failure_count = start + len(chunk), 0
                yield chunk

    def _send_request(self, start: int, end: int) -> None:
        self.close()
        response = open_response(self._stack, "GET", self.url, f"bytes={start}-{end - 1}")
        self.supports_ranges = response.status_code == HTTPStatus.PARTIAL_CONTENT
        content_range = response.headers.get("Content-Range", "")
        if self.supports_ranges and not content_range.startswith(f"bytes {start}-"):
            raise DownloadError(f"the server sent Content-Range {content_range!r} for a request from byte {start}")
        self._position, self._response_end = (start, end) if self.supports_ranges else (0, float("inf"))
        self._chunks, self._has_connected = response.iter_bytes(), True

    def _read_chunk(self, start: int, end: int) -> bytes:
        """Skip to start, and return at least one byte from there."""
        while self._position + len(self._buffer) <= start:
            self._position += len(self._buffer)
            try:
                self._buffer = next(self._chunks)
            except StopIteration:
                raise DownloadError(f"the response ended at byte {self._position}, before byte {end}") from None
            except Exception as error:
                raise DownloadError.from_error(error) from None
        chunk = self._buffer[start - self._position : end - self._position]
        self._buffer, self._position = self._buffer[start + len(chunk) - self._position :], start + len(chunk)
        return chunk
