"""Lab Streaming Layer, kept on this computer unless told otherwise."""

import socket
import sys
from contextlib import suppress
from typing import Any

import psutil

from mieeg_bench.errors import InputError

_QUIET = "[log]\nlevel = -3\n"
# By itself, LSL searches the whole network by multicast and broadcast.
_LOCAL = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
"""


def start_lsl(network: bool) -> Any:
    """Return mne-lsl's bindings. With `network`, the user's own lsl_api.cfg applies."""
    try:
        from mne_lsl import lsl
    except ImportError:
        raise InputError('`live` needs `pip install "mieeg-bench[live]"`.') from None
    if not network:
        lsl.set_config_content(_QUIET + _LOCAL)
    return lsl


def open_outlet(lsl: Any, info: Any, network: bool) -> Any:
    """LSL listens on every interface, whatever its settings. Linux can tie a socket to one."""
    before = _sockets()
    outlet = lsl.StreamOutlet(info)
    for number in _sockets() - before if sys.platform == "linux" and not network else ():
        with (
            suppress(FileNotFoundError),
            socket.fromfd(number, socket.AF_INET, socket.SOCK_STREAM) as own,
        ):
            own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return outlet


def _sockets() -> set[int]:
    return {own.fd for own in psutil.Process().net_connections() if not own.raddr}
