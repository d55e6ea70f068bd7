"""From the paths of some recordings to patterns that name their subject, session and run."""

import re
from collections.abc import Iterator, Sequence

_WORDS = {
    "subject": "s|sub|subj|subject|p|participant|vp",
    "session": "ses|sess|session|day|visit",
    "run": "r|run|block",
}
_DATE = r"\d{4}[-_.]\d\d[-_.]\d\d"
_SESSIONS = rf"{_DATE}|20\d{{6}}|pre|post|before|after|baseline|t|e|train\w*|test|eval\w*|calib\w*"
Column = tuple[str, ...]


def patterns_for(names: Sequence[str], suffix: str) -> Iterator[str]:
    """Yield patterns for these relative paths, the most telling first."""
    if len(names) == 1:
        yield names[0]
    elif all(re.fullmatch(r"B0\d0\d[TE]\.\w+", name) for name in names):  # BCI IV 2b
        yield f"B0{{subject}}0{{session}}{suffix}"
    elif columns := _columns([name[: -len(suffix)] for name in names], rf"({_DATE}|[/_\-. ]+)"):
        parts = [part for own in columns for part in _columns(own, rf"({_DATE}|\d+)") or [own]]
        yield _pattern(_joined([part for part in parts if any(part)])) + suffix
    yield f"{{subject}}/**/*{suffix}" if all("/" in n for n in names) else f"**/{{subject}}{suffix}"


def _columns(texts: Sequence[str], separator: str) -> list[Column]:
    rows = [re.split(separator, text) for text in texts]
    return list(zip(*rows, strict=True)) if len(set(map(len, rows))) == 1 else []


def _varies(column: Column) -> bool:
    return len(set(column)) > 1


def _joined(columns: list[Column]) -> list[Column]:
    """Join neighbours that both vary, since only two placeholders can touch."""
    joined = columns[:1]
    for column in columns[1:]:
        if len(joined) > 1 and all(map(_varies, (column, *joined[-2:]))):
            column = tuple(map(str.__add__, joined.pop(), column))
        joined.append(column)
    return joined


def _pattern(columns: list[Column]) -> str:
    fields: dict[Column, str] = {}
    for position, column in enumerate(columns):
        before = "".join(own[0] for own in columns[:position])
        for field, words in _WORDS.items():
            is_named = re.search(rf"(?<![a-z])({words})[_\- ]?$", before, re.IGNORECASE)
            if is_named and _varies(column) and field not in fields.values():
                fields.setdefault(column, field)
    for column in filter(_varies, columns):
        is_session = all(re.fullmatch(_SESSIONS, text, re.IGNORECASE) for text in column)
        if is_session and "session" not in fields.values():
            fields.setdefault(column, "session")
    unnamed = list(dict.fromkeys(c for c in columns if _varies(c) and c not in fields))
    free = [field for field in _WORDS if field not in fields.values()]
    if len(unnamed) < len(free) and "session" in free:
        free.remove("session")
    fields |= dict(zip(unnamed, free, strict=False))
    return "".join(
        f"{{{fields[column]}}}" if column in fields else "*" if _varies(column) else column[0]
        for column in columns
    )
