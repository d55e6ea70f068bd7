"""The delay of `live` over real LSL, and the memory of `replay`. It needs Linux's `unshare`.

The command and the player share one core, in a network namespace with loopback alone. The clock
runs from sending a window's last samples to receiving its probabilities. The networks are trained
for one epoch.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np

from benchmarks.latency import AIM_MS, NETWORKS
from benchmarks.timing import DATA
from mieeg_bench import load_decoder, train_decoder
from mieeg_bench.datasets.simulated import CHANNELS_2A
from tests import lsl_session

N_DECISIONS = 480
STUDY = {
    "datasets": [{"name": "PhysionetLeftRight", "subjects": [1]}],
    "evaluation": "WithinSession",
    "trials": {"band": [8, 32], "align": "riemannian", "channels": CHANNELS_2A},
    "online": {"smoothing": 0.5, "threshold": 0.5, "dwell": 0.5, "refractory": 4},
    "pipelines": list(NETWORKS.values()),
    "training": {"max_epochs": 1},
}


def table() -> str:
    (recording,) = DATA.glob("**/S002R04.edf")
    player = Path(lsl_session.__file__).with_name("lsl_command.py")
    rows = ["| Network | Median, ms | 99th percentile, ms | Aim, ms |", "|---|--:|--:|--:|"]
    with TemporaryDirectory() as folder:
        for name, network in NETWORKS.items():
            model = train_decoder(STUDY, network, Path(folder, network), DATA, "cpu", quiet=True)
            command = "live", model, "--stream", "amp"
            found = lsl_session.in_namespace(player, recording, N_DECISIONS, *command)
            replayed = load_decoder(model).replay(recording).filter(like="p_")[:N_DECISIONS]
            np.testing.assert_allclose(found["probabilities"], replayed, rtol=0, atol=1e-5)
            median, late = 1000 * np.percentile(found["seconds"], [50, 99])
            aim = f"{AIM_MS}{', missed' * bool(late >= AIM_MS)}"
            rows.append(f"| {name} | {median:.1f} | {late:.1f} | {aim} |")
        short, long = (_replay_megabytes(model, recording, minutes) for minutes in (5, 60))
    rows.append(f"\n`replay` peaks at {short} MB for five minutes, and at {long} MB for an hour.")
    return "\n".join(rows)


def _replay_megabytes(model: Path, recording: Path, minutes: int) -> int:
    raw, file = mne.io.read_raw(recording, verbose="error"), model.with_name(f"{minutes}.edf")
    samples = np.arange(round(60 * minutes * raw.info["sfreq"])) % raw.n_times
    mne.io.RawArray(raw.get_data()[:, samples], raw.info, verbose="error").export(file)
    command = Path(sys.executable).with_name("mieeg-bench"), "replay", model, file, "--out"
    # Started by a small process, since a child's peak memory begins at its parent's.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-c", measure, *command, file.with_suffix(".csv")]
    return int(subprocess.check_output(arguments).split()[-1]) // 1024


if __name__ == "__main__":
    print(table())
