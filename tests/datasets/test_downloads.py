"""Real transfers: every request is turned to a server of the test's own on loopback."""

import errno
import io
import os
import shutil
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from pathlib import Path
from socket import getaddrinfo  # the real one, which conftest.py replaces
from unittest.mock import Mock
from urllib.parse import urlsplit

import numpy as np
import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from moabb.datasets import BNCI2014_001, Liu2025, PhysionetMI, Shin2017A, download
from moabb.utils import get_download_provider

from mieeg_bench.datasets import (
    LowerLimbMI,
    MissingData,
    PhysionetLeftRight,
    Simulated,
    data_folder,
    fetching,
)
from tests.datasets.test_bci_iv import write as write_2a
from tests.datasets.test_lower_limb import write as write_lower_limb

CONNECT = socket.socket.connect
PAGE = b"\n<!DOCTYPE html>\n<html><body>Please log in</body></html>"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.agents.append(self.headers["User-Agent"])
        self.send_response(server.status)
        self.send_header("Content-Type", server.kind)
        self.send_header("Content-Length", str(len(server.body) + server.withheld))
        self.end_headers()
        self.wfile.write(server.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(home, monkeypatch):
    def only_loopback(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return getaddrinfo(host, *args, **kwargs)

    def send(adapter, request, original=requests.adapters.HTTPAdapter.send, **kwargs):
        local = request.copy()
        local.url = f"{server.scheme}://127.0.0.1:{server.server_port}{urlsplit(request.url).path}"
        return original(adapter, local, **kwargs | {"proxies": server.proxies})

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(socket.socket, "connect", CONNECT)
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    monkeypatch.setattr("pooch.core.time", Mock())  # pooch waits between its attempts
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(scheme="http", status=200, kind="application/octet-stream", proxies={})
        vars(server).update(body=b"recording" * 500, withheld=0, agents=[])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    with data_folder(tmp_path / "data"):
        yield tmp_path / "data"


def fetch(dataset):
    with fetching(dataset, 1):
        return dataset.data_path(1)


def failure(dataset):
    with pytest.raises(MissingData) as caught:
        fetch(dataset)
    return str(caught.value)


@pytest.mark.parametrize("kind", [BNCI2014_001, PhysionetLeftRight, LowerLimbMI])
def test_no_request_goes_out_as_python_requests(server, folder, kind):
    server.status = 403
    assert "status 403" in failure(kind())
    assert set(server.agents) == {download.get_user_agent()}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"status": 404, "body": PAGE}, "status 404: it has no such file"),
        ({"status": 503, "body": PAGE}, "status 503: it is busy or down. Try again later"),
        ({"body": PAGE, "kind": "text/html"}, "a web page in place of the file"),
        ({"body": b"\xef\xbb\xbf<HTML lang=en>" + b" " * 5000}, "a web page in place of the file"),
        ({"body": b"<title>Wait</title>", "kind": "text/html"}, "a web page in place of the file"),
        ({"body": b'{"message": "rate limit"}', "kind": "application/json"}, "a web page in place"),
        ({"status": 202, "body": b""}, "an empty file"),
        ({"withheld": 10}, "broke off"),
        ({"scheme": "https"}, "no secure connection"),
    ],
)
@pytest.mark.parametrize("kind", [BNCI2014_001, LowerLimbMI])
def test_each_failure_has_its_own_cause_and_leaves_nothing(server, folder, kind, answer, words):
    vars(server).update(answer)
    message = failure(kind())
    assert words in message
    assert "network connection" not in message
    assert str(folder) in message
    assert ("MOABB_DOWNLOAD_PROVIDER=auto" in message) == (kind is BNCI2014_001)
    assert list(folder.iterdir()) == []


def test_the_run_after_a_web_page_gets_the_file_whatever_its_stated_type(server, folder):
    recording, server.body, server.kind = server.body, PAGE, "text/html"
    failure(BNCI2014_001())
    server.body = recording
    assert [Path(file).read_bytes() for file in fetch(BNCI2014_001())] == [recording] * 2


def test_a_closed_port_is_no_network_and_a_closed_proxy_is_the_proxy(server, folder):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server.server_port = closed.getsockname()[1]
        assert "cannot be reached. Run with a network connection" in failure(BNCI2014_001())
        server.proxies = {"http": f"http://127.0.0.1:{server.server_port}"}
        assert "Check HTTPS_PROXY" in failure(BNCI2014_001())


def test_a_bad_certificate_is_named_and_the_advice_cures_it(server, folder, tmp_path, monkeypatch):
    (pem := tmp_path / "own.pem").write_bytes(self_signed())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server.socket, server.scheme = context.wrap_socket(server.socket, server_side=True), "https"
    message = failure(BNCI2014_001())
    assert "certificate was not accepted: self" in message
    assert "REQUESTS_CA_BUNDLE" in message
    assert "network connection" not in message
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
    assert [Path(file).read_bytes() for file in fetch(BNCI2014_001())] == [server.body] * 2


def self_signed():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    day, address = timedelta(days=1), x509.IPAddress(ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(datetime.now(UTC) - day)
        .not_valid_after(datetime.now(UTC) + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + certificate.public_bytes(Encoding.PEM)


def test_a_full_disk_is_not_blamed_on_the_network(server, folder, monkeypatch):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    monkeypatch.setattr("pooch.core.shutil", Mock(move=Mock(side_effect=full)))
    assert "the disk is full. Make room" in failure(BNCI2014_001())


def test_a_wrong_checksum_is_named(server, folder):
    assert "published checksum" in failure(PhysionetLeftRight())
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("how", ["content", "pieces", "raw"])
def test_a_page_is_not_kept_however_a_loader_saves_it(server, folder, how):
    server.body, file = PAGE, folder / "run.npy"
    with pytest.raises(MissingData, match="web page"), fetching(Simulated(), 1):
        answer = requests.get("http://127.0.0.1/run.npy", stream=how != "content")
        with file.open("wb") as opened:
            if how == "raw":
                shutil.copyfileobj(answer.raw, opened)
            else:
                opened.writelines(answer.iter_content(3))
        np.load(file)
    assert not file.exists()


def test_a_refusal_that_the_loader_hides_is_still_the_cause(server, folder):
    server.status = 429
    with pytest.raises(MissingData, match="status 429"), fetching(Simulated(), 1):
        requests.get("http://127.0.0.1/run.npy")
        np.load(folder / "run.npy")


def test_a_page_that_another_program_kept_is_named_and_left(folder):
    files = [folder / f"MNE-bnci-data/~bci/database/001-2014/A01{s}.mat" for s in "TE"]
    files[0].parent.mkdir(parents=True)
    for file in files:
        file.write_bytes(PAGE)
    dataset = BNCI2014_001()
    with pytest.raises(MissingData, match="A01T.mat is a web page.*Delete"), fetching(dataset, 1):
        dataset.get_data([1])
    assert files[0].read_bytes() == PAGE


def test_a_licence_is_asked_for_in_the_studys_words(server, folder):
    assert "`parameters: {accept: true}`" in failure(Shin2017A())
    assert (server.agents, list(folder.iterdir())) == ([], [])
    server.status = 503
    assert "status 503" in failure(Shin2017A(accept=True))


def store_of(dataset, folder):
    (store := folder / "NEMAR" / dataset.nemar_id / "sourcedata").mkdir(parents=True)
    assert store.parent == download.nemar_store(dataset.code, dataset.nemar_id)
    return store


@pytest.mark.parametrize("allowed", [True, False])
def test_files_in_moabbs_nemar_store_count(folder, allowed):
    dataset = BNCI2014_001()
    store = store_of(dataset, folder)
    for name in ("A01T.mat", "A01E.mat"):
        write_2a(store / name, [[1, 2, 3, 4]], 22, (500, 1500), np.random.default_rng(0))
    with fetching(dataset, 1, allowed):
        assert list(dataset.get_data([1])[1]) == ["0train", "1test"]


def test_our_datasets_find_the_store_of_moabbs_class(folder, tmp_path):
    store = store_of(PhysionetMI(), folder)
    files = [store / f"S001/S001R{run:02d}.edf" for run in (4, 8, 12)]
    files[0].parent.mkdir()
    for file in files:
        file.touch()
    assert PhysionetLeftRight().data_path(1) == files
    unpacked = write_lower_limb(tmp_path)
    shutil.make_archive(store_of(Liu2025(), folder) / "sub-01", "zip", unpacked.parent, "sub-01")
    assert list(LowerLimbMI().get_data([1])[1]) == ["1mises"]


@pytest.mark.parametrize("provider", ["auto", "nemar", "upstream"])
def test_a_data_folder_keeps_the_users_provider(tmp_path, monkeypatch, provider):
    monkeypatch.setenv("MOABB_DOWNLOAD_PROVIDER", provider)
    with data_folder(tmp_path):
        assert get_download_provider() == provider
        assert (BNCI2014_001()._sourcedata_store() is None) == (provider == "upstream")


def test_a_mirror_that_fails_gives_its_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("MOABB_DOWNLOAD_PROVIDER", "nemar")
    monkeypatch.setattr(download.nemar, "download", Mock(side_effect=ConnectionRefusedError()))
    dataset = BNCI2014_001()
    expected = "(?s)cannot be reached.*original host is tried too"
    with data_folder(tmp_path), pytest.raises(MissingData, match=expected), fetching(dataset, 1):
        dataset.get_data([1])


def test_an_empty_recording_is_named(server, folder):
    (file := Path(fetch(dataset := BNCI2014_001())[0])).write_bytes(b"")
    with pytest.raises(MissingData, match=file.name), fetching(dataset, 1):
        dataset.get_data([1])


def test_a_forbidden_download_is_stopped_before_its_socket_and_for_its_thread_alone(server, folder):
    originals = open, io.open, os.mkdir, requests.Response.iter_content
    with (
        pytest.raises(MissingData, match="asks for http://127.0.0.1/b"),
        fetching(Simulated(), 1, False),
    ):
        assert originals == (open, io.open, os.mkdir, requests.Response.iter_content)
        with ThreadPoolExecutor() as other:
            other.submit((folder / "theirs").mkdir).result()
            assert other.submit(requests.get, "http://127.0.0.1/a").result().content == server.body
        requests.get("http://127.0.0.1/b")
    assert len(server.agents) == 1 and (folder / "theirs").is_dir()


def test_another_threads_requests_are_its_own_during_a_download(server, folder):
    server.body = PAGE
    with fetching(Simulated(), 1), ThreadPoolExecutor() as other:
        assert other.submit(requests.get, "http://127.0.0.1/page").result().content == PAGE
    assert server.agents[0].startswith("python-requests")
