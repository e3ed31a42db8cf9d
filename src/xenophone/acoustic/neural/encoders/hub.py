"""A model on the hub. Each tensor is downloaded into a separate file, so a later run resumes where this one stopped."""

import logging
import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import override
from urllib.parse import quote

from xenophone.acoustic.neural.encoders.cache import PARTIAL_SUFFIX
from xenophone.acoustic.neural.encoders.download import (
    DownloadError,
    RemoteFile,
    RemoteFileNotFoundError,
    open_response,
)
from xenophone.acoustic.neural.encoders.repository import (
    INDEX_FILE,
    LENGTH_BYTES,
    WEIGHTS_FILE,
    Repository,
    TensorInfo,
    parse_header_length,
)
from xenophone.parallel.progress import show_progress

DEFAULT_REVISION = "main"

_COMMIT = re.compile("[0-9a-f]{40}")

logger = logging.getLogger(__name__)


class HubRepository(Repository):
    """One commit of a model on the hub. The caller holds the cache lock.

    Args:
        name: Model name on the hub.
        revision: Commit, branch or tag; empty for the default branch.
        cache_directory: The encoder cache.
        stack: Closes the connections.
        keep_downloads: Whether later calls should find the same commit and its tensors without a network. Training
            needs that, because it names the encoder once for each corpus.
    """

    def __init__(self, name: str, revision: str, cache_directory: Path, stack: ExitStack, keep_downloads: bool) -> None:
        """Resolve revision to a commit, from the cache if it is recorded there."""
        self.location, self._stack = name, stack
        self._files: dict[str, RemoteFile] = {}
        self._model_directory = cache_directory / "downloads" / quote(name.replace("/", "--"), safe="")
        self.revision = revision or DEFAULT_REVISION
        reference_path = self._model_directory / f"{quote(self.revision, safe='')}.ref"
        if reference_path.is_file():
            self.revision = reference_path.read_text("utf-8")
        elif not _COMMIT.fullmatch(self.revision):
            self.revision = self._resolve_commit()
        self._directory = self._model_directory / quote(self.revision, safe="")
        if keep_downloads and not reference_path.is_file():
            _write_file(reference_path, self.revision.encode())

    def _resolve_commit(self) -> str:
        try:
            response = open_response(self._stack, "HEAD", self._get_url(WEIGHTS_FILE))
        except RemoteFileNotFoundError:
            response = open_response(self._stack, "HEAD", self._get_url(INDEX_FILE))
        commits = (each.headers.get("X-Repo-Commit") for each in [*response.history, response])
        return next(filter(None, commits), self.revision)

    def _get_url(self, file_name: str) -> str:
        from huggingface_hub import hf_hub_url

        try:
            return hf_hub_url(self.location, file_name, revision=self.revision)
        except ValueError as error:
            raise DownloadError.from_error(error) from None

    def _open_file(self, file_name: str) -> RemoteFile:
        if file_name not in self._files:
            self._files[file_name] = RemoteFile(self._get_url(file_name))
            self._stack.callback(self._files[file_name].close)
        return self._files[file_name]

    def _read_cached(self, cache_name: str, download: Callable[[], bytes]) -> bytes | None:
        """Download a small item once. An empty file records that it is missing on the hub."""
        if not (path := self._directory / cache_name).is_file():
            try:
                content = download()
            except RemoteFileNotFoundError:
                content = b""
            _write_file(path, content)
        return path.read_bytes() or None

    @override
    def read_file(self, file_name: str) -> bytes | None:
        def download() -> bytes:
            response = open_response(self._stack, "GET", self._get_url(file_name))
            try:
                return response.read()
            except Exception as error:
                raise DownloadError.from_error(error) from None

        return self._read_cached(file_name, download)

    @override
    def read_header(self, file_name: str) -> bytes | None:
        def download() -> bytes:
            file = self._open_file(file_name)
            if not (length := parse_header_length(b"".join(file.read_range(0, LENGTH_BYTES)))):
                raise DownloadError(f"the server's {file_name} is not a safetensors file")
            return b"".join(file.read_range(LENGTH_BYTES, LENGTH_BYTES + length))

        return self._read_cached(f"{file_name}.header", download)

    def _get_path(self, tensor: TensorInfo) -> Path:
        return self._directory / f"{tensor.file_name}.{tensor.start}"

    @override
    def read_bytes(self, tensor: TensorInfo) -> bytes:
        return self._get_path(tensor).read_bytes()

    @override
    def fetch_tensors(self, tensors: Sequence[TensorInfo]) -> None:
        sizes = [path.stat().st_size if (path := self._get_path(tensor)).exists() else 0 for tensor in tensors]
        pending = [(tensor, tensor.start + size) for tensor, size in zip(tensors, sizes, strict=True)]
        if not (pending := [(tensor, start) for tensor, start in pending if start < tensor.end]):
            return
        megabytes = -(-sum(tensor.end - start for tensor, start in pending) // 10**6)
        resume_note = f", in addition to the {sum(sizes) // 10**6} MB already here" if any(sizes) else ""
        logger.info("Fetching %d MB of the encoder %s from the model hub%s.", megabytes, self.location, resume_note)
        # Adjacent ranges share one request.
        request_ends: dict[tuple[str, int], int] = {}
        for tensor, start in reversed(pending):
            request_ends[tensor.file_name, start] = request_ends.get((tensor.file_name, tensor.end), tensor.end)
        has_warned = False
        for tensor, start in show_progress(pending, len(pending), f"Fetching {megabytes} MB"):
            source = self._open_file(tensor.file_name)
            with self._get_path(tensor).open("ab") as file:
                file.writelines(source.read_range(start, tensor.end, request_ends[tensor.file_name, start]))
                file.flush()
                os.fsync(file.fileno())
            if not source.supports_ranges and not has_warned:
                last_byte = max(each.end for each, _ in pending if each.file_name == tensor.file_name)
                message = "The server ignores Range, so the first %d MB of %s are transferred."
                logger.warning(message, -(-last_byte // 10**6), tensor.file_name)
                has_warned = True

    @override
    def release_tensors(self, is_corrupt: bool) -> None:
        if not any(self._model_directory.glob("*.ref")):
            shutil.rmtree(self._model_directory, ignore_errors=True)
        elif is_corrupt:
            shutil.rmtree(self._directory, ignore_errors=True)


def _write_file(path: Path, content: bytes) -> None:
    """Write and rename. Under the cache lock, path neither exists nor is open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(path.name + PARTIAL_SUFFIX)
    partial_path.write_bytes(content)
    partial_path.replace(path)
