"""Downloads from a model hub on the loopback interface."""

import re
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.neural.encoders import create_encoder, download
from xenophone.components import pack_component, unpack_component
from xenophone.files.errors import InputError

NAME, COMMIT, LATER_COMMIT = "vendor/model", "1" * 40, "2" * 40


class HubHandler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.command, self.path))
        *_, revision, file_name = self.path.split("/")
        commit = hub.main_commit if revision == "main" else revision
        directory = hub.commits.get(commit) if self.path.startswith(f"/{NAME}/") else None
        if not directory or not (directory / file_name).is_file():
            return self.send_error(404)
        if hub.rate_limits and len(hub.requests) % 2:
            return self.send_error(429)
        content = (directory / file_name).read_bytes()
        match = hub.supports_ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.send_response(206 if match else 200)
        if match:
            start, last = int(match[1]) + hub.range_error, int(match[2])
            self.send_header("Content-Range", f"bytes {start}-{last}/{len(content)}")
            content = content[start : last + 1]
        self.send_header("X-Repo-Commit", commit)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            content = content[: min(hub.max_response_bytes, hub.max_total_bytes - hub.sent_bytes)]
            hub.sent_bytes += len(content)
            self.wfile.write(content)

    do_HEAD = do_GET  # noqa: N815 (named by http.server)


class Hub(ThreadingHTTPServer):
    main_commit, supports_ranges, rate_limits, range_error = COMMIT, True, False, 0
    sent_bytes, max_response_bytes, max_total_bytes = 0, 10**9, 10**9

    def handle_error(self, *args):
        """A client may close the connection before the end of a file."""


@pytest.fixture
def hub(w2v_bert_directory, cache_directory, tmp_path, monkeypatch, caplog):
    server = Hub(("127.0.0.1", 0), HubHandler)
    server.commits, server.requests = {COMMIT: w2v_bert_directory}, []
    endpoint = f"http://127.0.0.1:{server.server_port}"
    constants = {
        "ENDPOINT": endpoint,
        "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }
    for name, value in constants.items():
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
    monkeypatch.setattr(download, "RETRY_DELAY_SECONDS", 0)
    caplog.set_level("INFO", "xenophone")
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture
def stored_encoder(w2v_bert_directory, cache_directory):
    """As a model file names it."""
    return replace(create_encoder(str(w2v_bert_directory), (1,)), name=NAME, revision=COMMIT)


@pytest.fixture
def needed_bytes(w2v_bert_model, w2v_bert_directory):
    """The size of the header, the input projection and the first layer."""
    prefixes = "feature_projection.", "encoder.layers.0."
    tensor_bytes = sum(values.nbytes for key, values in w2v_bert_model.state_dict().items() if key.startswith(prefixes))
    return 8 + int.from_bytes((w2v_bert_directory / "model.safetensors").read_bytes()[:8], "little") + tensor_bytes


def test_only_needed_layers_are_fetched_announced_and_deleted(
    hub, stored_encoder, needed_bytes, noise, cache_directory, caplog
):
    assert stored_encoder.encode(noise).shape == (50, 64)
    assert hub.sent_bytes == needed_bytes and len(hub.requests) == 4
    assert f"Fetching 1 MB of the encoder {NAME}" in caplog.text
    assert not any((cache_directory / "downloads").iterdir())


def test_broken_connections_resume_within_a_run(hub, stored_encoder, needed_bytes, noise):
    hub.max_response_bytes = 10_000
    stored_encoder.encode(noise)
    assert hub.sent_bytes == needed_bytes and len(hub.requests) > 2 * download.MAX_RETRIES


def test_failed_download_resumes_in_the_next_run(hub, stored_encoder, needed_bytes, noise):
    hub.max_total_bytes = needed_bytes // 2 + 1
    with pytest.raises(InputError, match="next run resumes"):
        stored_encoder.encode(noise)
    hub.max_total_bytes = 10**9
    stored_encoder.encode(noise)
    assert hub.sent_bytes == needed_bytes


def test_server_that_ignores_range_sends_the_file_once(hub, stored_encoder, noise, caplog):
    hub.supports_ranges = False
    stored_encoder.encode(noise)
    assert len(hub.requests) == 1 and "ignores Range" in caplog.text


def test_response_with_another_range_is_rejected(hub, stored_encoder, noise):
    hub.range_error = 1
    with pytest.raises(InputError, match="Content-Range"):
        stored_encoder.encode(noise)


def test_status_429_is_retried_for_every_request(hub, stored_encoder):
    hub.rate_limits = True
    assert create_encoder(NAME, (1,)) == stored_encoder


def test_revision_is_stored_and_used_after_main_moves(hub, whisper_directory, noise, cache_directory):
    encoder = unpack_component(*pack_component(create_encoder(NAME, (1,))))
    assert encoder.revision == COMMIT
    shutil.rmtree(cache_directory)
    hub.commits[LATER_COMMIT], hub.main_commit = whisper_directory, LATER_COMMIT
    assert encoder.encode(noise).shape == (50, 64)
    assert create_encoder(NAME, (1,)).revision == LATER_COMMIT
    assert create_encoder(f"{NAME}@{COMMIT}", (1,)) == encoder


def test_model_stored_without_revision_uses_main_and_its_checksum(hub, whisper_directory, noise):
    hub.commits[COMMIT] = whisper_directory
    checksum = create_encoder(str(whisper_directory), (1,)).checksum
    header = {"part": "neural/encoder", "name": NAME, "checksum": checksum, "layers": [1], "quantised": True}
    assert unpack_component(header, {}).encode(noise).shape == (50, 128)
    with pytest.raises(InputError, match="checksum differs"):
        unpack_component(header | {"checksum": "0" * 64}, {}).encode(noise)


def test_world_has_a_pinned_revision():
    assert re.fullmatch("[0-9a-f]{40}", xenophone.load("world").model.acoustic.frontend.encoder.revision)


def test_corrupt_download_is_discarded(hub, stored_encoder, needed_bytes, noise, cache_directory):
    hub.max_total_bytes = needed_bytes // 2
    with pytest.raises(InputError):
        stored_encoder.encode(noise)
    hub.max_total_bytes = 10**9
    path = next(path for path in cache_directory.rglob("model.safetensors.[0-9]*") if path.stat().st_size)
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(InputError, match="checksum differs"):
        stored_encoder.encode(noise)
    assert np.isfinite(stored_encoder.encode(noise)).all()


def test_training_downloads_once_and_then_needs_no_network(hub, noise):
    encoder = create_encoder(NAME, (2,))
    hub.requests.clear()
    encoder.encode(noise)
    assert create_encoder(NAME, (2,)) == encoder and create_encoder(NAME, (1,)).encode(noise).size
    assert not hub.requests


def test_only_needed_shards_are_requested(hub, w2v_bert_model, stored_encoder, tmp_path):
    w2v_bert_model.save_pretrained(tmp_path / "shards", max_shard_size="100KB")
    hub.commits[COMMIT] = tmp_path / "shards"
    assert create_encoder(NAME, (1,)) == stored_encoder
    requested_shards = {path for _, path in hub.requests if "-of-" in path}
    assert 1 < len(requested_shards) < len(list(tmp_path.glob("shards/*.safetensors")))


def test_copy_in_the_hub_clients_cache_is_used(hub, stored_encoder, w2v_bert_directory, noise, tmp_path):
    shutil.copytree(w2v_bert_directory, tmp_path / "hub/models--vendor--model/snapshots" / COMMIT)
    stored_encoder.encode(noise)
    assert not hub.requests


@pytest.mark.parametrize("name", ["vendor/misspelt", "no/such/directory"])
def test_unknown_name_is_reported(hub, name):
    with pytest.raises(InputError, match=f"The encoder {name} is not on this machine"):
        create_encoder(name, (1,))


def test_offline_message_says_what_to_fetch(hub, stored_encoder, noise, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"(?s){NAME}/resolve/{COMMIT}/model.safetensors.*XENOPHONE_ENCODER"):
        stored_encoder.encode(noise)
    assert not hub.requests
