"""Turn a download that fails, or must not happen, into a message that says what to fetch.

MOABB's loaders have no offline mode and do not verify TLS. So for the loading thread, one function
of pooch and one of requests are wrapped. Audit events show the files that it opens and leaves.
"""

import errno
import os
import re
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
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
from urllib3.exceptions import ProtocolError, ReadTimeoutError

from mieeg_bench.core.watching import listening
from mieeg_bench.errors import InputError

_RECORDINGS = (".mat", ".edf", ".bdf", ".gdf", ".set", ".vhdr", ".fif", ".zip", ".gz")
_ONE_AT_A_TIME = threading.RLock()  # or two threads would restore each other's wrappers
_SECONDS = 5, 120  # to connect, and between two pieces of an answer
_PAGE_BYTES = 1024  # enough to tell a web page by
_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    rb"<(!doctype\s+html|html|head|body|script)[\s>]",
    re.IGNORECASE | re.DOTALL,
)

# A cause says why a download failed, and then what cures it.
_DRY_RUN = "nothing is downloaded in a dry run. Run the study to download them"
_WEB_PAGE = (
    "the server sent a web page in place of the file. Open the address in a browser, as it may "
    "ask for a login or the file may have moved"
)
# The first that fits counts, since a failure of one kind is often wrapped in a later one.
_NETWORK_CAUSES = {
    requests.exceptions.ProxyError: "the proxy refused or cannot be reached. Check HTTPS_PROXY",
    requests.exceptions.SSLError | ssl.SSLError: (
        "no secure connection came about. Check your proxy and firewall"
    ),
    ProtocolError | ReadTimeoutError: "the server broke off or fell silent. Try again",
    requests.ConnectionError | ConnectionError | TimeoutError | socket.gaierror: (
        "the server cannot be reached. Run with a network connection"
    ),
}


class MissingData(InputError):
    """A dataset's files are absent. The message names what to fetch and where to put it."""


class _Stop(BaseException):
    """Ends a download, with the cause as its text.

    Loaders catch `Exception` to wait and retry, or to skip a run in silence.
    """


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

    Certificates are always checked, and a connection is not retried. Finished downloads stay, and
    half-written files are removed. This project's datasets use it themselves. Around one of MOABB's
    own, other than the BNCI ones, the message names only the first missing file.
    """
    downloads = _Downloads(download)
    try:
        with downloads.watched():
            yield
    except (_Stop, Exception) as error:
        downloads.clean_up()
        if isinstance(error, MissingData):
            raise
        cause = downloads.cause_of(error)
        if cause:
            files = files or _bnci_files(dataset, subject) or downloads.files
            problem = _what_to_fetch(dataset, cause, files, downloads.url)
        else:
            problem = _local_problem(dataset, error, list(downloads.read))
        if not problem:
            raise
        raise MissingData(f"{dataset.code}, subject {subject}: {problem}") from error


def _what_to_fetch(dataset: BaseDataset, cause: str, files: Mapping[str, Path], url: str) -> str:
    """Return the cause, and how else to get those of the `files` that are absent."""
    if cause != _DRY_RUN:
        cause = f"the download failed because {cause}"
        provider = get_download_provider()
        if dataset.nemar_id and provider != "auto":
            other = "The NEMAR mirror" if provider == "upstream" else "Its original host"
            cause += f". {other} is tried too with MOABB_DOWNLOAD_PROVIDER=auto"
    absent = "".join(f"\n  {at}\n    as {path}" for at, path in files.items() if not path.exists())
    if absent:
        return f"files are missing, and {cause}.\nOr fetch and save:{absent}"
    return (
        f"files are missing, and {cause}.\nIts loader asks for {url or 'the NEMAR mirror'}. You "
        "can also load it on another machine and copy its folder into "
        f"{mne.get_config('MNE_DATA')}."
    )


def _local_problem(dataset: BaseDataset, error: BaseException, opened: list[Path]) -> str:
    """Return what is wrong where no transfer failed, or "" if the error is not about files."""
    for page in filter(_holds_web_page, opened):
        return (
            f"{page} is a web page, not data: a server sent it in place of the file. "
            "Delete it, and download it again."
        )
    if isinstance(error, AttributeError) and "accept=True" in str(error):
        return (
            "its owners ask you to accept their licence before it is downloaded. Read it in "
            f"MOABB's documentation of {type(dataset).__name__}, then give the dataset "
            "`parameters: {accept: true}`."
        )
    if isinstance(error, FileNotFoundError | DatasetDownloadError):
        return str(error)
    data = [file for file in opened if file.suffix in _RECORDINGS and file.is_file()]
    if data and not isinstance(error, InputError | MemoryError):
        return (
            f"loading failed after {data[-1]} was opened ({type(error).__name__}: {error}). "
            "If that file is empty or cut short, fetch it anew."
        )
    return ""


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
            _Downloads(allowed=False).watched(),
            _wrapped(moabb_download, "data_dl", note),
        ):
            dataset.data_path(subject)
    return files


class _Downloads:
    """Stops downloads that are forbidden or cannot connect, and knows what they leave behind."""

    def __init__(self, allowed: bool) -> None:
        self.allowed = allowed
        self.url = ""  # of the last request
        self.files: dict[str, Path] = {}  # the last one that pooch was asked for, by its URL
        self.read: dict[Path, None] = {}
        self._refusal = ""  # the cause, if the last answer was an error
        self._saving = ""  # the suffix of the file that pooch is fetching
        self._thread = threading.get_ident()
        self._new_folders: list[Path] = []
        self._written: set[Path] = set()
        self._half_written: list[Path] = []

    @contextmanager
    def watched(self) -> Iterator[None]:
        with (
            listening(self._listen),
            _wrapped(pooch.core, "stream_download", self._stream_download),
            _wrapped(requests.Session, "send", self._send),
            ExitStack() as mirror,
        ):
            if not self.allowed and get_download_provider() != "upstream":
                # MOABB asks it even for files that are there.
                mirror.enter_context(_wrapped(moabb_download.nemar, "download", _no_mirror))
            yield

    def cause_of(self, error: BaseException) -> str:
        """Return why a transfer failed, or "" if the error is about something else."""
        if isinstance(error, _Stop):
            return str(error)
        has_no_folder = isinstance(error, OSError) and error.filename in map(str, self._new_folders)
        if has_no_folder or isinstance(error, requests.RequestException | NemarDownloadError):
            return self._refusal or (_failure(error) if self.allowed else _DRY_RUN)
        # A loader that hid the refusal fails later, on the absent file.
        return "" if isinstance(error, InputError) else self._refusal

    def clean_up(self) -> None:
        """Remove half-written files and new, empty folders. Loaders take either for data."""
        for file in list(self._written):
            if _holds_web_page(file):  # its loader read the answer's raw stream
                self._refusal = _WEB_PAGE
                file.unlink()
        for file in self._half_written:
            file.unlink(missing_ok=True)
        for folder in reversed(self._new_folders):
            with suppress(OSError):  # it holds finished downloads
                folder.rmdir()

    def _stop(self, cause: str) -> _Stop:
        still_open = {Path(file.path) for file in psutil.Process().open_files()}
        self._half_written = [file for file in self._written if file.resolve() in still_open]
        return _Stop(cause)

    def _check_allowed(self) -> None:
        if not self.allowed:
            raise self._stop(_DRY_RUN)

    def _listen(self, event: str, path: Path, flags: int, frame: FrameType) -> None:
        if threading.get_ident() != self._thread:
            return
        if event == "network":  # of a loader that uses neither pooch nor requests
            self._check_allowed()
        elif event == "mkdir" and not path.exists():
            self._new_folders.append(path)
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
            raise self._stop(_failure(error)) from error
        finally:
            self._saving = ""

    def _send(self, call: Any, session: Any, request: Any, **kwargs: Any) -> Any:
        self.url = request.url
        self._check_allowed()
        request.register_hook("response", self._watch_content)
        if request.headers.get("User-Agent", "python-requests").startswith("python-requests"):
            request.headers["User-Agent"] = moabb_download.get_user_agent()  # Zenodo blocks it
        if kwargs.get("verify") is False:  # as MOABB's downloader asks
            settings = session.merge_environment_settings(request.url, {}, None, True, None)
            kwargs["verify"] = settings["verify"]
        try:
            answer = call(session, request, **kwargs | {"timeout": _SECONDS})
        except (requests.ConnectionError, requests.Timeout) as error:
            raise self._stop(_failure(error)) from error
        self._refusal = "" if answer.ok else _refusal(answer.status_code)
        return answer

    def _watch_content(self, answer: Any, **_: Any) -> None:
        answer.iter_content = partial(self._iter_content, answer)

    def _iter_content(self, answer: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        """Hold the first bytes back until they show that this is no page with a good status."""
        try:
            chunks, held, start = requests.Response.iter_content(answer, *args, **kwargs), [], b""
            for chunk in chunks:
                held.append(chunk)
                start += chunk if isinstance(chunk, bytes) else chunk.encode()
                if len(start) >= _PAGE_BYTES:
                    break
            if answer.status_code in (200, 202):
                # The stated type alone is often wrong, and a loader may ask for JSON on purpose.
                kind, first = answer.headers.get("Content-Type", ""), start.lstrip()[:1]
                is_json = "json" in kind and first == b"{" and self._saving not in ("", ".json")
                if _PAGE.match(start) or ("html" in kind and first == b"<") or is_json:
                    raise self._stop(_WEB_PAGE)
                if not start and getattr(answer.request, "method", "GET") == "GET":
                    raise self._stop("the server sent an empty file. Try again later")
            yield from chain(held, chunks)
        except requests.RequestException as error:
            raise self._stop(_failure(error)) from error


def _holds_web_page(file: Path) -> bool:
    """Tell whether a file that is not named as a web page is one."""
    if {".html", ".htm", ".jinja"} & set(file.suffixes) or not file.is_file():
        return False
    with file.open("rb") as opened:
        return bool(_PAGE.match(opened.read(_PAGE_BYTES)))


def _refusal(status: int) -> str:
    """Return the cause that an HTTP status stands for."""
    cause = "it refuses the request. Try from another network"
    if status in (404, 410):
        cause = "it has no such file. See whether the dataset has moved"
    elif status in (408, 429) or status >= 500:
        cause = "it is busy or down. Try again later"
    return f"the server answered with status {status}: {cause}"


def _failure(error: BaseException) -> str:
    """Return the cause of an error. Each library wraps that of the one below it."""
    errors = []
    wrapped: BaseException | None = error
    while wrapped:
        match wrapped:
            case ssl.SSLCertVerificationError(verify_message=reason):
                return (
                    f"the server's certificate was not accepted: {reason}. Check this machine's "
                    "clock. If your network inspects HTTPS, set REQUESTS_CA_BUNDLE and "
                    "SSL_CERT_FILE to its certificate's file. Else tell the dataset's host"
                )
            case OSError(errno=errno.ENOSPC | errno.EDQUOT):
                return "the disk is full. Make room, or choose another --data-dir"
            # A firewall's refusal has such a number too, but names no file.
            case OSError(errno=errno.EACCES | errno.EROFS, filename=str()):
                return "the data folder cannot be written. Choose another --data-dir"
            case ValueError() if "hash" in str(wrapped):  # pooch has no error of its own
                return "the file does not match its published checksum. Try again"
        errors.append(wrapped)
        wrapped = wrapped.__cause__ or wrapped.__context__
    for kind, cause in _NETWORK_CAUSES.items():
        if any(isinstance(each, kind) for each in errors):
            return cause
    return f"{str(error).rstrip('. ')}. Try again later"


def _no_mirror(*_: Any, **__: Any) -> None:
    raise ConnectionError(_DRY_RUN)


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
