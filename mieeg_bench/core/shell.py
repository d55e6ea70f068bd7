"""Commands that are printed for the user to paste into a shell."""

import re
import shlex
import sys


def command_line(*words: object) -> str:
    """Join the words of a command, quoted for cmd.exe on Windows and for sh elsewhere."""
    quote = _for_cmd if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _for_cmd(word: str) -> str:
    """`subprocess.list2cmdline` quotes only spaces, which leaves `&` and `%NAME%` to the shell."""
    if re.fullmatch(r"[\w.:/\\+-]+", word):
        return word
    # Only outside of quotes can a percent sign be escaped. Backslashes before a quote are halved.
    parts = (re.sub(r'(\\+)(?="|$)', r"\1\1", part) for part in word.split("%"))
    return "^%".join('"' + part.replace('"', '""') + '"' for part in parts)
