"""Turn a download that fails, or must not happen, into a message that says what to fetch.

MOABB's loaders have no offline mode, and download through pooch, requests or nemar. So these are
wrapped while a subject loads.
"""

import builtins
import io
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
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
from moabb.datasets.download import DatasetDownloadError, NemarDownloadError
from moabb.utils import get_download_provider

from mieeg_bench.datasets.causes import (
    DRY_RUN,
    EMPTY,
    PAGE_BYTES,
    WEB_PAGE,
    Cause,
    cause_of,
    holds_web_page,
    is_web_page,
    refusal,
)
from mieeg_bench.errors import InputError

_RECORDINGS = (".mat", ".edf", ".bdf", ".gdf", ".set", ".vhdr", ".fif", ".zip", ".gz")
_SECONDS = 5, 120  # to connect, and between two pieces of an answer


class MissingData(InputError):
    """A dataset's files are absent. The message names what to fetch and where to put it."""


class _Stop(BaseException):
    """Ends a download. Loaders catch `Exception` to wait and retry, or to skip a run in silence."""

    def __init__(self, cause: Cause) -> None:
        self.cause = cause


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
    except (_Stop, Exception) as error:
        watch.clean_up()
        if isinstance(error, MissingData):
            raise
        if reason := _other_reason(dataset, error, watch):
            raise MissingData(f"{dataset.code}, subject {subject}: {reason}") from error
        if (cause := _cause(error, watch)) is None:
            raise
        known = files or _bnci_files(dataset, subject) or watch.files
        absent = {url: path for url, path in known.items() if not path.exists()}
        raise MissingData(_message(dataset, subject, cause, absent, watch.url)) from error


def _other_reason(dataset: BaseDataset, error: BaseException, watch: "_Downloads") -> str | None:
    """Return what is wrong where no transfer failed."""
    if isinstance(error, _Stop):
        return None
    if pages := [file for file in list(watch.read) if holds_web_page(file)]:
        return (
            f"{pages[0]} is a web page, not data: a server sent it in place of the file. "
            "Delete it, and download it again."
        )
    if isinstance(error, AttributeError) and "accept=True" in str(error):
        return (
            "its owners ask you to accept their licence before it is downloaded. Read it in "
            f"MOABB's documentation of {type(dataset).__name__}, then give the dataset "
            "`parameters: {accept: true}`."
        )
    if watch.refused is None and isinstance(error, FileNotFoundError | DatasetDownloadError):
        return str(error)
    data = [file for file in list(watch.read) if file.suffix in _RECORDINGS and file.is_file()]
    if data and _cause(error, watch) is None and not isinstance(error, InputError | MemoryError):
        return (
            f"loading failed after {data[-1]} was opened ({type(error).__name__}: {error}). "
            "If that file is empty or cut short, fetch it anew."
        )
    return None


def _cause(error: BaseException, watch: "_Downloads") -> Cause | None:
    """Return why a transfer failed, or None if the error is about something else."""
    if isinstance(error, _Stop):
        return error.cause
    if isinstance(error, requests.RequestException | NemarDownloadError):
        return watch.refused or (cause_of(error) if watch.allowed else DRY_RUN)
    # A loader that hid the refusal fails later, on the absent file.
    return None if isinstance(error, InputError) else watch.refused


def _message(
    dataset: BaseDataset, subject: object, cause: Cause, absent: Mapping[str, Path], url: str
) -> str:
    what = cause.reason if cause is DRY_RUN else f"the download failed because {cause.reason}"
    lines = [f"{dataset.code}, subject {subject}: files are missing, and {what}. {cause.cure}."]
    if absent:
        lines += ["Or fetch and save:", *(f"  {at}\n    as {path}" for at, path in absent.items())]
    else:
        lines.append(
            f"Its loader asks for {url or 'the NEMAR mirror'}. You can also load it on another "
            f"machine and copy its folder into {mne.get_config('MNE_DATA')}."
        )
    provider = get_download_provider()
    if cause is not DRY_RUN and dataset.nemar_id and provider != "auto":
        other = "The NEMAR mirror" if provider == "upstream" else "Its original host"
        lines.append(f"{other} is tried too with MOABB_DOWNLOAD_PROVIDER=auto.")
    return "\n".join(lines)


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
        self.url = self._method = ""
        self._saving = ""  # the suffix of the file that pooch is fetching
        self.files: dict[str, Path] = {}
        self.refused: Cause | None = None  # if the last answer was an error
        self.read: dict[Path, None] = {}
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
            (io, "open", self._open),  # as pathlib and zipfile call it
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
        if pages := list(filter(holds_web_page, (Path(file.name) for file in self._written))):
            self.refused = WEB_PAGE  # its loader read the answer's raw stream
        for file in [*self._partial, *pages]:
            file.unlink(missing_ok=True)
        for folder in reversed(self._folders):
            with suppress(OSError):  # it holds finished downloads
                folder.rmdir()

    def _stop(self, cause: Cause) -> _Stop:
        self._partial = [Path(file.name) for file in self._written if not file.closed]
        return _Stop(cause)

    def _stream_download(self, call: Any, url: str, file: Path, *args: Any, **kwargs: Any) -> None:
        self.files = {url: Path(file)}
        if not self.allowed:
            raise self._stop(DRY_RUN)
        try:
            self._saving = Path(file).suffix
            call(url, file, *args, **kwargs)
        except requests.HTTPError:
            raise  # the server answered, and the loader may know another address
        except (OSError, ValueError) as error:  # ValueError: the checksum differs
            raise self._stop(cause_of(error)) from error
        finally:
            self._saving = ""

    def _send(self, call: Any, session: Any, request: Any, **kwargs: Any) -> Any:
        self.url, self._method = request.url, request.method
        if not self.allowed:
            raise self._stop(DRY_RUN)
        if request.headers.get("User-Agent", "python-requests").startswith("python-requests"):
            request.headers["User-Agent"] = moabb_download.get_user_agent()  # Zenodo blocks it
        if kwargs.get("verify") is False:  # as MOABB's downloader asks
            kwargs["verify"] = session.merge_environment_settings(
                request.url, {}, None, True, None
            )["verify"]
        try:
            answer = call(session, request, **kwargs | {"timeout": _SECONDS})
        except (requests.ConnectionError, requests.Timeout) as error:
            raise self._stop(cause_of(error)) from error
        self.refused = None if answer.ok else refusal(answer.status_code)
        return answer

    def _iter_content(self, call: Any, answer: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        """Hold the first bytes back until they show that this is no page with a good status."""
        try:
            chunks, held, start = call(answer, *args, **kwargs), [], b""
            while len(start) < PAGE_BYTES and (chunk := next(chunks, None)) is not None:
                held.append(chunk)
                start += chunk if isinstance(chunk, bytes) else chunk.encode()
            if answer.status_code in (200, 202):
                if self._is_message(start, answer.headers.get("Content-Type", "")):
                    raise self._stop(WEB_PAGE)
                if not start and self._method == "GET":
                    raise self._stop(EMPTY)
            yield from chain(held, chunks)
        except requests.RequestException as error:
            raise self._stop(cause_of(error)) from error

    def _is_message(self, start: bytes, kind: str) -> bool:
        """The stated type alone is often wrong, and a loader may ask for JSON on purpose."""
        first = start.lstrip()[:1]
        unasked_json = "json" in kind and first == b"{" and self._saving not in ("", ".json")
        return is_web_page(start) or ("html" in kind and first == b"<") or unasked_json

    def _mkdir(self, call: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        call(path, *args, **kwargs)
        if threading.get_ident() == self._thread:
            self._folders.append(Path(os.fsdecode(path)))

    def _open(self, call: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        opened = call(file, mode, *args, **kwargs)
        if isinstance(file, str | Path) and threading.get_ident() == self._thread:
            if mode == "wb":
                self._written.append(opened)
            elif mode in ("r", "rb"):
                self.read[Path(file)] = None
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
