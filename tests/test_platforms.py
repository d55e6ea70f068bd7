"""Other systems and other libraries' settings, imitated here by flags and stand-ins."""

import os
import shlex
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mieeg_bench.core import watching
from mieeg_bench.core.shell import command_line
from mieeg_bench.decoder import live
from mieeg_bench.decoder.lsl import start_lsl
from mieeg_bench.errors import InputError
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.devices import exact_cudnn


def test_without_change_times_a_large_file_is_told_by_a_small_part(tmp_path, monkeypatch):
    (file := tmp_path / "1.edf").write_bytes(content := np.random.default_rng(0).bytes(2**24))
    status, sizes, crc32 = file.stat(), [], watching.zlib.crc32
    counting = SimpleNamespace(
        crc32=lambda block, crc: sizes.append(len(block)) or crc32(block, crc)
    )
    monkeypatch.setattr(watching, "zlib", counting)
    monkeypatch.setattr(watching, "_HAS_CHANGE_TIME", False)
    monkeypatch.setattr(type(file), "stat", lambda *_, **__: status)  # as Windows shows a copy
    state = watching.file_state(file)
    assert 0 < sum(sizes) < 2**20
    for start, length in ((0, 1), (len(content) - 1, 1), (5_000_000, 2**19)):
        changed = np.frombuffer(content, np.uint8).copy()
        changed[start : start + length] ^= 1
        changed.tofile(file)
        assert watching.file_state(file) != state
    file.write_bytes(content)
    assert watching.file_state(file) == state


@pytest.mark.parametrize(
    ("word", "for_cmd"),
    [
        (r"C:\runs\a-1", r"C:\runs\a-1"),
        (r"C:\my runs\Ann's", r'''"C:\my runs\Ann's"'''),
        ("R&D(1)", '"R&D(1)"'),
        ("my runs\\", r'"my runs\\"'),
        ("a%PATH%b", '"a"^%"PATH"^%"b"'),
    ],
)
def test_a_printed_command_is_quoted_for_the_systems_shell(monkeypatch, word, for_cmd):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "linux")
        assert shlex.split(command_line("ui", word)) == ["ui", word]
        patch.setattr(sys, "platform", "win32")
        assert command_line("ui", word) == f"ui {for_cmd}"


def test_the_command_keeps_apples_accelerate_to_one_thread():
    code = "import os, mieeg_bench.execution.processes as p; p.mark_as_command(); "
    code += "print(os.environ['VECLIB_MAXIMUM_THREADS'])"
    environment = os.environ | {"VECLIB_MAXIMUM_THREADS": "8"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"1"


def test_an_old_liblsl_is_refused_unless_the_network_is_allowed(monkeypatch):
    def set_config_content(_):
        raise NotImplementedError

    old = SimpleNamespace(set_config_content=set_config_content)
    monkeypatch.setitem(sys.modules, "mne_lsl", SimpleNamespace(lsl=old))
    with pytest.raises(InputError, match="older than 1.17.7.*--network"):
        start_lsl(network=False)
    assert start_lsl(network=True) is old


@pytest.mark.parametrize("described", [["C3", "C4"], ["C3", "C4", None, None, "Cz"]])
def test_a_live_stream_may_describe_fewer_or_more_channels_than_it_has(monkeypatch, described):
    def stream(card, pipeline, source, *_):
        return SimpleNamespace(names=source.raw.ch_names, rows=[0, 3])

    monkeypatch.setattr(live, "Stream", stream)
    session = live.Live.__new__(live.Live)  # which opens no outlet
    session._name, session._stream, session._channel_names, session._bad_channels = (
        "a",
        None,
        None,
        (),
    )
    reading = SimpleNamespace(options=SimpleNamespace(channel_names=None))
    session._decoder = SimpleNamespace(card=SimpleNamespace(reading=reading), members=[])
    info = SimpleNamespace(n_channels=4, sfreq=128.0, get_channel_names=lambda: described)
    info.get_channel_units = lambda: ["microvolts"]
    session._start(info)
    assert session._stream.names == ["C3", "C4", "Ch3", "Ch4"]
    assert session._scales == [(1, 1e-6), (1, None)]


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_torchs_newer_tf32_setting_neither_stops_a_fit_nor_is_changed(precision):
    cudnn = torch.backends.cudnn
    x, y = np.random.default_rng(0).normal(size=(8, 3, 256)), [0, 1] * 4
    try:
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = precision, "ieee"
        fitted = NetworkClassifier("EEGNet", max_epochs=1, device="cpu").fit(x, y)
        assert len(fitted.predict(x)) == 8
        with exact_cudnn(torch.device("cuda")):
            assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == ("ieee", "ieee")
            assert cudnn.deterministic and not cudnn.allow_tf32
        assert (cudnn.conv.fp32_precision, cudnn.deterministic) == (precision, False)
    finally:
        cudnn.allow_tf32 = True  # torch's default
