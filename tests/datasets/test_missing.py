"""The transport is a mock throughout, and conftest.py fails any test that opens a socket."""

import errno
import io
import os
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import requests
from moabb.datasets import BNCI2014_001
from moabb.paradigms import MotorImagery
from urllib3.exceptions import ProtocolError

from mieeg_bench.datasets import MissingData, Simulated, data_folder, fetching, find_dataset
from mieeg_bench.paradigms import ImageryTrials

WANTED = {
    "PhysionetLeftRight": [
        "https://physionet.org/files/eegmmidb/1.0.0/S001/S001R04.edf",
        "{}/MNE-eegbci-data/files/eegmmidb/1.0.0/S001/S001R12.edf",
    ],
    "LowerLimbMI": [
        "https://zenodo.org/records/18987384/files/sub-01.zip",
        "{}/MNE-liu2025-data/zenodo/18987384/sub-01.zip",
    ],
    "GrazII3": ["dataset_BCIcomp1.mat and labels_data_set_iii.mat", "{}/MNE-grazii3-data"],
    "BNCI2014_001": ["{}/MNE-bnci-data/~bci/database/001-2014/A01T.mat", "A01E.mat"],
    "BNCI2014_004": ["{}/MNE-bnci-data/~bci/database/004-2014/B01E.mat", "B01T.mat"],
    "PhysionetMI": ["S001R04.edf", "{}/MNE-eegbci-data"],
    "AlexMI": ["subject1.raw.fif", "{}/MNE-alexeeg-data"],
    "Zhou2016": ["zenodo.org", "{}"],  # asks for a list of files, without pooch
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    with data_folder(tmp_path / "data"):
        yield tmp_path / "data"


@pytest.fixture
def transport(monkeypatch):
    send = Mock(side_effect=requests.ConnectionError("no network"))

    def look_up_and_send(_, request, **options):
        sys.audit("socket.getaddrinfo", "host", 443, 0, 0, 0)  # as the real one does first
        return send(request, **options)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", look_up_and_send)
    return send


class BrokenLine(io.BytesIO):
    def stream(self, *args, **kwargs):
        yield b"half"
        raise ProtocolError("connection lost")


def answer(transport, *bodies, status=200):
    bodies = iter(bodies)

    def respond(request, **kwargs):
        response = requests.Response()
        response.status_code, response.raw, response.url = status, next(bodies), request.url
        return response

    transport.side_effect = respond


def message_of(dataset, download):
    with pytest.raises(MissingData) as caught, fetching(dataset, 1, download):
        ImageryTrials().get_data(dataset, [1])
    return str(caught.value)


@pytest.mark.parametrize("download", [True, False])
@pytest.mark.parametrize("name", WANTED)
def test_missing_files_are_named_with_their_place(folder, transport, name, download):
    message = message_of(find_dataset(name)(), download)
    for part in WANTED[name]:
        assert part.format(folder) in message
    assert list(folder.iterdir()) == []
    assert transport.call_count == (download and name != "GrazII3")  # no retries
    assert all(call.kwargs["timeout"][0] <= 5 for call in transport.call_args_list)


@pytest.mark.parametrize("name", [name for name in WANTED if name != "Zhou2016"])
def test_a_dry_run_says_what_to_fetch_and_leaves_no_folder(folder, transport, name):
    assert "etch" in message_of(find_dataset(name)(), download=False)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(("download", "words"), [(True, "cannot be written"), (False, "dry run")])
def test_a_read_only_data_folder_still_gives_the_files(folder, monkeypatch, download, words):
    def refuse(path, *_):
        if not Path(path).is_relative_to(folder) or Path(path).exists():
            return mkdir(path)
        sys.audit("os.mkdir", path, 0, -1)  # as the real one does first
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    mkdir = os.mkdir
    monkeypatch.setattr(os, "mkdir", refuse)
    message = message_of(BNCI2014_001(), download)
    assert words in message and "A01T.mat" in message


@pytest.mark.filterwarnings("ignore:Could not fetch")
def test_a_dry_run_does_not_ask_the_mirror(folder, monkeypatch):
    monkeypatch.setenv("MOABB_DOWNLOAD_PROVIDER", "auto")
    assert "A01T.mat" in message_of(BNCI2014_001(), download=False)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("name", ["PhysionetLeftRight", "LowerLimbMI", "GrazII3"])
def test_our_datasets_give_the_message_under_stock_moabb(folder, transport, name):
    with pytest.raises(MissingData) as caught:
        MotorImagery(n_classes=2).get_data(find_dataset(name)(), [1])
    assert WANTED[name][1].format(folder) in str(caught.value)


def test_a_finished_download_stays_and_a_broken_one_goes(folder, transport):
    answer(transport, io.BytesIO(b"whole"), BrokenLine())
    dataset = BNCI2014_001()
    with pytest.raises(MissingData, match=r"A01E\.mat") as caught, fetching(dataset, 1):
        dataset.data_path(1)
    assert "A01T" not in str(caught.value)
    files = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert files == {"A01T.mat": b"whole"}


@pytest.mark.parametrize(("status", "cause"), [(404, "404"), (200, "web page")])
def test_an_error_page_is_not_kept_as_a_recording(folder, transport, monkeypatch, status, cause):
    monkeypatch.setattr("pooch.core.time", Mock())  # pooch waits between its attempts
    answer(transport, *(io.BytesIO(b"<html>") for _ in range(3)), status=status)
    assert cause in message_of(find_dataset("PhysionetLeftRight")(), download=True)
    assert list(folder.iterdir()) == []


def test_a_loader_that_writes_in_place_and_hides_errors_leaves_no_half_file(folder, transport):
    def careless_loader():
        try:
            response = requests.get("https://data.invalid/run.edf", stream=True)
            with open(folder / "run.edf", "wb") as file:  # noqa: PTH123
                file.writelines(response.iter_content(4))
        except Exception:
            return

    answer(transport, BrokenLine())
    with pytest.raises(MissingData, match=r"data\.invalid/run\.edf"), fetching(Simulated(), 1):
        careless_loader()
    assert list(folder.iterdir()) == []


def test_other_errors_pass_and_downloads_work_again_afterwards(folder, transport):
    dataset = BNCI2014_001()
    with pytest.raises(KeyError), fetching(dataset, 1, download=False):
        raise KeyError("a bug")
    answer(transport, io.BytesIO(b"T"), io.BytesIO(b"E"))
    assert [Path(file).read_bytes() for file in dataset.data_path(1)] == [b"T", b"E"]


@pytest.mark.parametrize("name", ["BNCI2014_001", "AlexMI", "PhysionetLeftRight", "LowerLimbMI"])
def test_downloads_verify_tls(folder, transport, name):
    dataset = find_dataset(name)()
    with pytest.raises(MissingData), fetching(dataset, 1):
        dataset.get_data([1])
    assert transport.call_args_list
    assert all(call.kwargs["verify"] for call in transport.call_args_list)
