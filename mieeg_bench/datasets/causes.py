"""Why a download failed, and what cures it."""

import errno
import re
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import requests
from urllib3.exceptions import ProtocolError, ReadTimeoutError

PAGE_BYTES = 1024  # enough to tell a web page by
_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    rb"<(!doctype\s+html|html|head|body|script)[\s>]",
    re.IGNORECASE | re.DOTALL,
)


class Cause(NamedTuple):
    """The two halves of a message."""

    reason: str
    cure: str


DRY_RUN = Cause("nothing is downloaded in a dry run", "Run the study to download them")
WEB_PAGE = Cause(
    "the server sent a web page in place of the file",
    "Open the address in a browser, as it may ask for a login or the file may have moved",
)
EMPTY = Cause("the server sent an empty file", "Try again later")


def is_web_page(start: bytes) -> bool:
    """Tell whether these first bytes are HTML."""
    return _PAGE.match(start) is not None


def holds_web_page(file: Path) -> bool:
    """Whether a file that is not named as a web page is one."""
    if {".html", ".htm", ".jinja"} & set(file.suffixes) or not file.is_file():
        return False
    with file.open("rb") as opened:
        return is_web_page(opened.read(PAGE_BYTES))


def refusal(status: int) -> Cause:
    """Return the cause that an HTTP status stands for."""
    reason = f"the server answered with status {status}"
    if status in (404, 410):
        return Cause(f"{reason}: it has no such file", "See whether the dataset has moved")
    if status in (408, 429) or status >= 500:
        return Cause(f"{reason}: it is busy or down", "Try again later")
    return Cause(f"{reason}: it refuses the request", "Try from another network")


def cause_of(error: BaseException) -> Cause:
    """Look through the errors behind this one too, since each library wraps the one below it."""
    chain = list(_behind(error))
    for each in chain:
        if isinstance(each, ssl.SSLCertVerificationError):
            return Cause(
                f"the server's certificate was not accepted: {each.verify_message}",
                "Check this machine's clock. If your network inspects HTTPS, set "
                "REQUESTS_CA_BUNDLE and SSL_CERT_FILE to its certificate's file. Else tell the "
                "dataset's host",
            )
    for each in chain:
        if cause := _known(each):
            return cause
    return Cause(" ".join(str(error).split()).rstrip("."), "Try again later")


def _known(error: BaseException) -> Cause | None:
    match error:
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return refusal(status)
        case requests.exceptions.ProxyError():
            return Cause("the proxy refused or cannot be reached", "Check HTTPS_PROXY")
        case requests.exceptions.SSLError() | ssl.SSLError():
            return Cause("no secure connection came about", "Check your proxy and firewall")
        case _ if any(isinstance(e, ProtocolError | ReadTimeoutError) for e in _behind(error)):
            return Cause("the server broke off or fell silent", "Try again")
        case requests.ConnectionError() | ConnectionError() | TimeoutError() | socket.gaierror():
            return Cause("the server cannot be reached", "Run with a network connection")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Cause("the disk is full", "Make room, or choose another --data-dir")
        case OSError(errno=errno.EACCES | errno.EROFS):
            return Cause("the data folder cannot be written", "Choose another --data-dir")
        case ValueError() if "hash" in str(error):  # pooch has no error of its own
            return Cause("the file does not match its published checksum", "Try again")
    return None


def _behind(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
