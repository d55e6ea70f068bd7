"""Plays a recording to `Live` over real LSL. Run it only in a network namespace of its own."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time

import numpy as np
import psutil


def in_namespace(*arguments):
    """Run this Python with loopback alone, or return None if the system does not allow that."""
    alone = ["unshare", "--map-root-user", "--net"]
    if (
        sys.platform != "linux"
        or subprocess.run(["sh", "-c", " ".join([*alone, "true"])]).returncode
    ):
        return None
    done = subprocess.run(
        [*alone, sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def start_loopback():
    assert [name for _, name in socket.if_nameindex() if name[:2] in ("en", "et", "wl")] == []
    with socket.socket() as own:
        fcntl.ioctl(own, 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # set its flags: up, running


def amplifier(lsl, names, sfreq):
    info = lsl.StreamInfo("amp", "EEG", len(names), sfreq, "float64", "amp-1")
    info.set_channel_names(names)
    info.set_channel_units("microvolts")
    outlet = lsl.StreamOutlet(info)
    assert outlet.wait_for_consumers(60)
    return outlet


def listen(lsl, name):
    (found,) = lsl.resolve_streams(30, name=name)
    (inlet := lsl.StreamInlet(found)).open_stream(30)
    return inlet


def main(model, recording):
    """The first half is whole. Then come lost samples, NaN, and an amplifier that is restarted."""
    start_loopback()
    import mne

    from mieeg_bench import load_decoder
    from mieeg_bench.decoder.live import Live

    raw = mne.io.read_raw(recording, verbose="error")
    values, rate = (
        raw.get_data(units="uV").T[: 60 * int(raw.info["sfreq"])].copy(),
        raw.info["sfreq"],
    )
    values[int(40 * rate)] = np.nan
    live, rows = Live(load_decoder(model), "amp"), []
    devices = set()
    for number in (
        own.fd for own in psutil.Process().net_connections() if own.laddr.ip != "127.0.0.1"
    ):
        with socket.fromfd(number, socket.AF_INET, socket.SOCK_STREAM) as own:
            devices.add(
                own.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).strip(b"\0").decode()
            )
    threading.Thread(
        target=lambda: rows.extend(own.row for own in live if own.row), daemon=True
    ).start()

    lsl = live._lsl
    outlet = amplifier(lsl, raw.ch_names, rate)
    inlets = [listen(lsl, f"amp-{name}") for name in ("probabilities", "commands")]
    search = "from mne_lsl import lsl; print(*sorted(own.name for own in lsl.resolve_streams(2)))"
    visible = subprocess.check_output([sys.executable, "-c", search], text=True).split()
    time.sleep(3)  # an amplifier that pauses must lose no sample
    start = lsl.local_clock()
    for half in range(120):
        if half == 100:
            del outlet
            outlet = amplifier(lsl, raw.ch_names, rate)
        part = np.arange(int(half * rate / 2), int((half + 1) * rate / 2))
        if half != 70:
            outlet.push_chunk(values[part], start + part / rate)
        deadline = time.monotonic() + 30
        while 3 <= half != 70 and (not rows or rows[-1][0] < half / 2):
            assert time.monotonic() < deadline, f"no decision at {half / 2} s"
            time.sleep(0.002)
    time.sleep(0.5)
    (probabilities, stamps), (commands, _) = (inlet.pull_chunk() for inlet in inlets)
    found = {
        "visible": visible,
        "times": (stamps - start).tolist(),
        "probabilities": probabilities.tolist(),
    }
    print(
        json.dumps(found | {"commands": commands, "rows": rows, "devices": sorted(devices)}),
        flush=True,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # LSL's threads are still reading
