"""Turn a download that fails, or must not happen, into a message that says what to fetch.

MOABB's loaders have no offline mode and do not verify TLS. So for the loading thread, one function
of pooch and one of requests are wrapped. Audit events show the files that it opens and leaves.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

import mne
import pooch
import psutil
import requests
from moabb.datasets import download as moabb_download
from moabb.datasets.base import BaseDataset
from moabb.datasets.bnci.base import MNEBNCI
from moabb.datasets.download import DatasetDownloadError, NemarDownloadError
from moabb.utils import get_download_provider

import mieeg_bench.datasets.causes as causes
from mieeg_bench.core.watching import listening
from mieeg_bench.datasets.causes import DRY_RUN, WEB_PAGE, Cause, cause_of, holds_web_page
from mieeg_bench.errors import InputError

_RECORDINGS = (".mat", ".edf", ".bdf", ".gdf", ".set", ".vhdr", ".fif", ".zip", ".gz")
_ONE_AT_A_TIME = threading.RLock()  # or two threads would restore each other's wrappers
_SECONDS = 5, 120  # to connect, and between two pieces of an answer


class MissingData(InputError):
    """A dataset's files are absent. The message names what to fetch and where to put it."""


class _Stop(BaseException):
    """Ends a download. Loaders catch `Exception` to wait and retry, or to skip a run in silence."""

    def __init__(self, cause: Cause, watch: "_Downloads") -> None:
        self.cause, self.watch = cause, watch


@contextmanager
def fetching(
    dataset: BaseDataset,
    subject: object,
    download: bool = True,
    files: Mapping[str, Path] | None = None,
) -> Iterator[None]:
    """Raise `MissingData` if loading the subject needs a file that cannot be downloaded.

    With `download=False` no download is tried. A loader that knows the subject's `files`, as
    paths by URL, passes them to have them all named. Other threads are not affected.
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
        watch = getattr(error, "watch", watch)  # that of an outer block may have stopped it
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
    if isinstance(error, OSError) and error.filename in map(str, watch.folders):
        return cause_of(error) if watch.allowed else DRY_RUN  # no folder for the download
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

    def note(_: Any, url: str, sign: str, path: Any = None, *__: Any, **___: Any) -> str:
        root = Path(moabb_download.get_dataset_path(sign, path), f"MNE-{sign.lower()}-data")
        files[url] = moabb_download._sanitize_path(moabb_download._normalize_destination(url, root))
        return str(files[url])

    if isinstance(dataset, MNEBNCI):
        with (
            suppress(_Stop, OSError),  # a few of them open what they fetch
            _Downloads(allowed=False).installed(),
            _wrapped(moabb_download, "data_dl", note),
        ):
            dataset.data_path(subject)
    return files


class _Downloads:
    """Stops downloads that are forbidden or cannot connect, and knows what they leave behind."""

    def __init__(self, allowed: bool) -> None:
        self.allowed = allowed
        self.url = ""
        self._saving = ""  # the suffix of the file that pooch is fetching
        self.files: dict[str, Path] = {}
        self.refused: Cause | None = None  # if the last answer was an error
        self.read: dict[Path, None] = {}
        self._thread = threading.get_ident()
        self.folders: list[Path] = []
        self._written: set[Path] = set()
        self._partial: set[Path] = set()

    @contextmanager
    def installed(self) -> Iterator[None]:
        mirror: AbstractContextManager[None] = nullcontext()
        if not self.allowed and get_download_provider() != "upstream":
            mirror = _wrapped(moabb_download.nemar, "download", _no_mirror)
        with (
            listening(self._listen),
            _wrapped(pooch.core, "stream_download", self._stream_download),
            _wrapped(requests.Session, "send", self._send),
            mirror,  # which MOABB asks even for files that are there
        ):
            yield

    def clean_up(self) -> None:
        """Remove half-written files and new, empty folders. Loaders take either for data."""
        if pages := list(filter(holds_web_page, list(self._written))):
            self.refused = WEB_PAGE  # its loader read the answer's raw stream
        for file in [*self._partial, *pages]:
            file.unlink(missing_ok=True)
        for folder in self.folders[::-1]:
            with suppress(OSError):  # it holds finished downloads
                folder.rmdir()

    def _stop(self, cause: Cause) -> _Stop:
        still_open = {Path(file.path) for file in psutil.Process().open_files()}
        self._partial = {file for file in self._written if file.resolve() in still_open}
        return _Stop(cause, self)

    def _check_allowed(self) -> None:
        if not self.allowed:
            raise self._stop(DRY_RUN)

    def _listen(self, event: str, path: Path, flags: int, frame: FrameType) -> None:
        if threading.get_ident() != self._thread:
            return
        if event == "network":  # of a loader that uses neither pooch nor requests
            self._check_allowed()
        elif event == "mkdir" and not path.exists():
            self.folders.append(path)
        elif event == "open" and flags & os.O_TRUNC:
            self._written.add(path)
        elif event == "open" and "importlib" not in frame.f_code.co_filename:
            self.read[path] = None

    def _stream_download(self, call: Any, url: str, file: Path, *args: Any, **kwargs: Any) -> None:
        self.files = {url: Path(file)}
        self._check_allowed()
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
        self.url = request.url
        self._check_allowed()
        request.register_hook("response", self._inspect)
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
        self.refused = None if answer.ok else causes.refusal(answer.status_code)
        return answer

    def _inspect(self, answer: Any, **_: Any) -> None:
        call = partial(requests.Response.iter_content, answer)
        answer.iter_content = partial(self._iter_content, call, answer)

    def _iter_content(self, call: Any, answer: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        """Hold the first bytes back until they show that this is no page with a good status."""
        try:
            chunks, held, start = call(*args, **kwargs), [], b""
            while len(start) < causes.PAGE_BYTES and (chunk := next(chunks, None)) is not None:
                held.append(chunk)
                start += chunk if isinstance(chunk, bytes) else chunk.encode()
            if answer.status_code in (200, 202):
                if self._is_message(start, answer.headers.get("Content-Type", "")):
                    raise self._stop(WEB_PAGE)
                if not start and getattr(answer.request, "method", "GET") == "GET":
                    raise self._stop(causes.EMPTY)
            yield from chain(held, chunks)
        except requests.RequestException as error:
            raise self._stop(cause_of(error)) from error

    def _is_message(self, start: bytes, kind: str) -> bool:
        """The stated type alone is often wrong, and a loader may ask for JSON on purpose."""
        first = start.lstrip()[:1]
        unasked_json = "json" in kind and first == b"{" and self._saving not in ("", ".json")
        return causes.is_web_page(start) or ("html" in kind and first == b"<") or unasked_json


def _no_mirror(*_: Any, **__: Any) -> None:
    raise ConnectionError("nothing is downloaded in a dry run")


@contextmanager
def _wrapped(owner: Any, name: str, wrapper: Any) -> Iterator[None]:
    """Send this thread's calls to `wrapper`, which gets the original first."""
    with _ONE_AT_A_TIME:
        original, thread = getattr(owner, name), threading.get_ident()

        def call(*args: Any, **kwargs: Any) -> Any:
            is_ours = threading.get_ident() == thread
            return wrapper(original, *args, **kwargs) if is_ours else original(*args, **kwargs)

        with patch.object(owner, name, call):
            yield
