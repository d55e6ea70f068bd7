"""Turn a download that fails, or must not happen, into a message that says what to fetch.

MOABB's loaders have no offline mode, and download through pooch, requests or nemar. So these are
wrapped while a subject loads.
"""

import builtins
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from unittest.mock import patch

import mne
import pooch
import requests
from moabb.datasets import download as moabb_download
from moabb.datasets import physionet_mi
from moabb.datasets.base import BaseDataset
from moabb.datasets.bnci.base import MNEBNCI

from mieeg_bench.errors import InputError

_CONNECT_SECONDS = 5
_READ_SECONDS = 120


class MissingData(InputError):
    """A dataset's files are absent. The message names what to fetch and where to put it."""


class _Stop(BaseException):
    """Ends a download. Loaders catch `Exception` to wait and retry, or to skip a run in silence."""


@contextmanager
def fetching(
    dataset: BaseDataset,
    subject: object,
    download: bool = True,
    files: Mapping[str, Path] | None = None,
) -> Iterator[None]:
    """Raise `MissingData` if loading the subject needs a file that cannot be downloaded.

    With `download=False` no download is tried. A loader that knows the subject's `files`, as
    paths by URL, passes them to have them all named. Like `data_folder`, this holds for the whole
    process: load one subject at a time in each.
    """
    watch = _Downloads(download)
    try:
        with watch.installed():
            yield
    except InputError:
        watch.clean_up()
        raise
    except FileNotFoundError as error:
        watch.clean_up()
        raise MissingData(f"{dataset.code}, subject {subject}: {error}") from error
    except (_Stop, requests.RequestException, moabb_download.NemarDownloadError) as error:
        watch.clean_up()
        known = files or _bnci_files(dataset, subject) or watch.files
        absent = {url: path for url, path in known.items() if not path.exists()}
        raise MissingData(_message(dataset, subject, error, absent, watch.url)) from error


def _message(
    dataset: BaseDataset, subject: object, error: object, absent: Mapping[str, Path], url: str
) -> str:
    start = f"{dataset.code}, subject {subject}: files are missing, and {error}."
    if not isinstance(error, _Stop):
        start = f"{dataset.code}, subject {subject}: the download failed ({error})."
    if absent:
        lines = [f"  {source}\n    as {path}" for source, path in absent.items()]
        return "\n".join([f"{start} Run with a network connection, or fetch and save:", *lines])
    return (
        f"{start} Its loader asks for {url or 'the NEMAR mirror'}. Run with a network connection, "
        f"or load it on a connected machine and copy its folder into {mne.get_config('MNE_DATA')}."
    )


def _bnci_files(dataset: BaseDataset, subject: object) -> dict[str, Path]:
    """Return all files of a BNCI subject, where a failed download shows only the first."""
    files: dict[str, Path] = {}

    def note(url: str, known_hash: object, fname: str, path: str, **_: Any) -> str:
        files[url] = Path(path, fname)
        return str(files[url])

    if isinstance(dataset, MNEBNCI):
        with (
            suppress(_Stop, OSError),  # a few of them open what they fetch
            _Downloads(allowed=False).installed(),
            patch.object(moabb_download, "retrieve", note),
            patch("os.mkdir"),
        ):
            dataset.data_path(subject)
    return files


class _Downloads:
    """Stops downloads that are forbidden or cannot connect, and knows what they leave behind."""

    def __init__(self, allowed: bool) -> None:
        self.allowed = allowed
        self.url = ""
        self.files: dict[str, Path] = {}
        self._thread = threading.get_ident()
        self._folders: list[Path] = []
        self._written: list[IO[bytes]] = []
        self._partial: list[Path] = []

    @contextmanager
    def installed(self) -> Iterator[None]:
        wrappers: list[tuple[Any, str, Any]] = [
            (pooch.core, "stream_download", self._stream_download),
            (pooch.core, "make_local_storage", lambda *_: None),  # left to stream_download
            (requests.Session, "send", self._send),
            (requests.Response, "iter_content", self._iter_content),
            (os, "mkdir", self._mkdir),
            (builtins, "open", self._open),
        ]
        if not self.allowed:
            wrappers += [
                (moabb_download, "data_dl", self._data_dl),
                (physionet_mi, "data_dl", self._data_dl),
                (moabb_download.nemar, "download", self._no_mirror),
            ]
        with ExitStack() as stack:
            for owner, name, wrapper in wrappers:
                stack.enter_context(patch.object(owner, name, _around(owner, name, wrapper)))
            yield

    def clean_up(self) -> None:
        """Remove half-written files and new, empty folders. Loaders take either for data."""
        for file in self._partial:
            file.unlink(missing_ok=True)
        for folder in reversed(self._folders):
            with suppress(OSError):  # it holds finished downloads
                folder.rmdir()

    def _stop(self, error: Exception | None = None) -> _Stop:
        self._partial = [Path(file.name) for file in self._written if not file.closed]
        if error is None:
            return _Stop("nothing is downloaded in a dry run")
        return _Stop(f"the download failed ({type(error).__name__})")

    def _stream_download(self, call: Any, url: str, file: Path, *args: Any, **kwargs: Any) -> None:
        self.files = {url: Path(file)}
        if not self.allowed:
            raise self._stop()
        try:
            call(url, file, *args, **kwargs)
        except requests.HTTPError:
            raise  # the server answered, and the loader may know another address
        except (OSError, ValueError) as error:  # ValueError: the checksum differs
            raise self._stop(error) from error

    def _send(self, call: Any, session: Any, request: Any, **kwargs: Any) -> Any:
        self.url = request.url
        if not self.allowed:
            raise self._stop()
        if kwargs.get("verify") is False:  # as MOABB's downloader asks
            kwargs["verify"] = session.merge_environment_settings(
                request.url, {}, None, True, None
            )["verify"]
        try:
            return call(session, request, **kwargs | {"timeout": (_CONNECT_SECONDS, _READ_SECONDS)})
        except (requests.ConnectionError, requests.Timeout) as error:
            raise self._stop(error) from error

    def _iter_content(self, call: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        try:
            yield from call(*args, **kwargs)
        except requests.RequestException as error:
            raise self._stop(error) from error

    def _mkdir(self, call: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        call(path, *args, **kwargs)
        if threading.get_ident() == self._thread:
            self._folders.append(Path(os.fsdecode(path)))

    def _open(self, call: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        opened = call(file, mode, *args, **kwargs)
        if mode == "wb" and isinstance(file, str | Path) and threading.get_ident() == self._thread:
            self._written.append(opened)
        return opened

    def _data_dl(self, call: Any, url: str, *args: Any, **kwargs: Any) -> str:
        if moabb_download._store_lookup(url, kwargs.get("fname")):  # it links the mirror's copy
            return call(url, *args, **kwargs)
        with patch("os.mkdir"):  # it makes the file's folder before it downloads
            return call(url, *args, **kwargs)

    def _no_mirror(self, call: Any, **kwargs: Any) -> None:
        raise ConnectionError("nothing is downloaded in a dry run")


def _around(owner: Any, name: str, wrapper: Any) -> Any:
    """Return a plain function, which can be a method, that hands `wrapper` the original first."""
    original = getattr(owner, name)
    return lambda *args, **kwargs: wrapper(original, *args, **kwargs)
