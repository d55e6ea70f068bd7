"""Plays a recording to the command `live`. Run it only in a network namespace of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import mne
import numpy as np
from lsl_session import amplifier, listen, start_loopback

from mieeg_bench.decoder.lsl import start_lsl


def main(recording, n_decisions, *arguments):
    """The model has a window of 2 s and a step of 0.25 s. Each chunk waits for its decision."""
    start_loopback()
    # A shell's background job ignores Ctrl-C, and the command would inherit that and never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # the command inherits the one core
    raw = mne.io.read_raw(recording, verbose="error")
    values, rate = raw.get_data(units="uV").T.copy(), raw.info["sfreq"]
    names = [name.strip(".") for name in raw.ch_names]
    command = [Path(sys.executable).with_name("mieeg-bench"), *arguments]
    with subprocess.Popen(command, stdout=sys.stderr) as live:
        try:
            outlet = amplifier(lsl := start_lsl(False), names, rate)
            inlet, start = listen(lsl, "amp-probabilities"), lsl.local_clock()
            ends = (rate * (2 + np.arange(int(n_decisions)) / 4)).round().astype(int)
            probabilities, seconds = [], []
            for part in np.split(np.arange(ends[-1]), ends[:-1]):
                time.sleep(0.05)
                sent = time.perf_counter()
                outlet.push_chunk(values[part], start + part / rate)
                probabilities.append(inlet.pull_sample(60)[0].tolist())
                assert probabilities[-1], "no decision"
                seconds.append(time.perf_counter() - sent)
        finally:
            live.send_signal(signal.SIGINT)
    found = {"probabilities": probabilities, "seconds": seconds, "exit_code": live.returncode}
    print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # LSL's threads are still reading
