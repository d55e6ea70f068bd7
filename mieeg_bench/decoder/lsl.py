"""Lab Streaming Layer, kept on this computer unless told otherwise."""

import socket
import sys
import threading
from contextlib import suppress
from typing import Any

import psutil

from mieeg_bench.errors import InputError

_HOST, _SEARCH_PORT, _STREAM_PORTS = "127.0.0.1", 16571, range(16572, 16604)
_QUIET = "[log]\nlevel = -3\n"
# By itself, LSL searches the whole network by multicast and broadcast.
_LOCAL = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {}
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
[tuning]
MulticastMinRTT = 0.05
"""


def start_lsl(network: bool) -> Any:
    """Return mne-lsl's bindings. With `network`, the user's own lsl_api.cfg applies."""
    try:
        from mne_lsl import lsl
    except ImportError:
        raise InputError('`live` needs `pip install "mieeg-bench[live]"`.') from None
    if not network:
        try:
            lsl.set_config_content(_QUIET + _LOCAL)
        except NotImplementedError:
            raise InputError(
                "This liblsl is older than 1.17.7, so it cannot be kept on this computer. Install "
                "a newer one, or pass --network to let it search and publish on the network."
            ) from None
        with suppress(OSError):  # another program has the port to itself
            _relay_searches()
    return lsl


def _relay_searches() -> None:
    """A search on loopback reaches only one listener, so it is passed on to every stream's port."""
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((_HOST, _SEARCH_PORT))

    def relay() -> None:
        while True:
            with suppress(ConnectionError):  # as Windows answers for a port that nobody has
                query = listener.recv(65536)
                if query.startswith(b"LSL:shortinfo"):
                    for port in _STREAM_PORTS:
                        listener.sendto(query, (_HOST, port))

    threading.Thread(target=relay, daemon=True).start()


def open_outlet(lsl: Any, info: Any, network: bool) -> Any:
    """LSL listens on every interface, whatever its settings. Linux can tie a socket to one."""
    before = _sockets()
    outlet = lsl.StreamOutlet(info)
    if network or sys.platform != "linux":
        return outlet
    for number in _sockets() - before:
        with (
            suppress(FileNotFoundError),
            socket.fromfd(number, socket.AF_INET, socket.SOCK_STREAM) as opened,
        ):
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return outlet


def _sockets() -> set[int]:
    return {opened.fd for opened in psutil.Process().net_connections() if not opened.raddr}
