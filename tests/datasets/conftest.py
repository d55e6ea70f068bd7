import os
import socket

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, no MNE or MOABB settings, and no network."""

    def refuse(*args, **kwargs):
        pytest.fail("a test asked for the network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    for key in list(os.environ):
        if key.startswith(("MNE_", "_MNE_", "MOABB_")):
            monkeypatch.delenv(key)
    folder = tmp_path / "home"
    folder.mkdir()
    for key in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(key, str(folder))
    return folder
