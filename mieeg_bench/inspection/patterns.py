"""From the paths of some recordings to patterns that name their subject, session and run."""

import re
from collections.abc import Iterator, Sequence
from statistics import mode
from typing import NamedTuple

from mieeg_bench.inspection.cues import CLASS_WORDS

_WORDS = {  # that stand before a label
    "subject": "s|sub|subj|subject|sub-[sp]|p|participant|person|patient|vp",
    "session": "ses|sess|session|day|visit",
    "run": "r|run|block|trial|take",
    "label": "class|label",
}
_DATE, _TIME = r"\d{4}[-_.]\d\d[-_.]\d\d", r"(?<!\d)\d\d[-_.]\d\d[-_.]\d\d(?!\d)"
_LABELS = {  # that tell their kind by themselves
    "label": CLASS_WORDS,
    "session": rf"{_DATE}|20\d{{6}}|pre|post|before|after|baseline|t|e|(train|test|eval|calib)\w*",
    "run": rf"{_TIME}|imag\w+|exec\w+|mi|me|real|online|offline",
}
_SEPARATOR = rf"({_DATE}|{_TIME}|[/_\-. ]+)"
_PUBLISHED = {r"B0\d0\d[TE]": "B0{subject}0{session}", r"A0\d[TE]": "A{subject}{session}"}  # BCI IV
Column = tuple[str, ...]


class Pattern(NamedTuple):
    """A value for a dataset's `files`."""

    text: str
    names_people: bool  # whether the names say who is who, as `sub-01` does and `take1` does not


def patterns_for(names: Sequence[str], suffix: str, with_label: bool = False) -> Iterator[Pattern]:
    """Yield patterns for these relative paths, the most telling first. One may miss odd names.

    With `with_label`, a part such as `left` stands for the class of the file's one trial.
    """
    stems = [name[: -len(suffix)] for name in names]
    if len(names) == 1:
        yield Pattern(names[0], False)
    for expression, text in _PUBLISHED.items():
        if all(re.fullmatch(expression, stem) for stem in stems):
            yield Pattern(text + suffix, True)
    usual = mode(map(_shape, stems))
    for group in stems, [stem for stem in stems if _shape(stem) == usual]:
        columns = _columns(group, _SEPARATOR)
        parts = [part for column in columns for part in _split_at_numbers(column) if any(part)]
        text, names_people = _pattern(_joined(parts), with_label)
        yield Pattern(text + suffix, names_people)
    folders = {stem.partition("/")[0] for stem in stems}
    if all("/" in stem for stem in stems) and len(folders) > 1:
        is_named = all(re.fullmatch(rf"({_WORDS['subject']})\W?\d+", f, re.I) for f in folders)
        yield Pattern(f"{{subject}}/**/*{suffix}", is_named)
    yield Pattern(f"**/*{suffix}", False)


def _shape(stem: str) -> tuple[int, int, int]:
    return stem.count("/"), len(re.findall(_SEPARATOR, stem)), len(re.findall(r"\d+", stem))


def _columns(texts: Sequence[str], separator: str) -> list[Column]:
    """Cut all texts as often as the shortest allows. The last column has what remains."""
    cuts = min(len(re.findall(separator, text)) for text in texts)
    rows = [re.split(separator, text, maxsplit=cuts) if cuts else [text] for text in texts]
    return list(zip(*rows, strict=True))


def _split_at_numbers(column: Column) -> list[Column]:
    parts = _columns(column, rf"({_DATE}|{_TIME}|\d+)")
    return [column] if any(parts[0]) and not all(parts[0]) else parts


def _varies(column: Column) -> bool:
    return len(set(column)) > 1


def _joined(columns: list[Column]) -> list[Column]:
    """Join neighbours that both vary, since only two placeholders can touch, and none is empty."""
    joined = columns[:1]
    for column in columns[1:]:
        is_third = len(joined) > 1 and all(map(_varies, (column, *joined[-2:])))
        if is_third or not all(column) or not all(joined[-1]):
            column = tuple(map(str.__add__, joined.pop(), column))
        joined.append(column)
    return joined


def _pattern(columns: list[Column], with_label: bool) -> Pattern:
    fields: dict[Column, str] = {}
    varying = list(dict.fromkeys(filter(_varies, columns)))
    has_one_person = names_people = False
    for position, column in enumerate(columns):
        before = "".join(earlier[0] for earlier in columns[:position])
        field, word = _named_by(before)
        others = [c for c in columns[:position] if c in varying and c not in fields]
        # In `ann_s1` and `ann/s1`, the letter may as well stand for a session.
        is_first = not others and before.rpartition("/")[2].rstrip("_- ") == word
        is_doubtful = len(word) == 1 and not is_first
        if field == "subject" and is_doubtful and not all(c[0].isdecimal() for c in others):
            continue
        if field and column in varying and column not in fields and field not in fields.values():
            fields[column] = field
            names_people |= field == "subject" and not is_doubtful
        has_one_person |= field == "subject" and column[0].isdecimal()
    for column in varying:
        for field, labels in _LABELS.items():
            fits = all(re.fullmatch(labels, text, re.IGNORECASE) for text in column)
            if fits and field not in fields.values():
                fields.setdefault(column, field)
    unnamed = [column for column in varying if column not in fields]
    unnamed.sort(key=lambda column: all(map(str.isdecimal, column)))  # a name before a number
    if with_label and "label" not in fields.values():
        texts = [column for column in unnamed if not any(map(str.isdecimal, column))]
        if texts:
            fields[texts[-1]] = "label"
            unnamed.remove(texts[-1])
    free = [field for field in ("subject", "session", "run") if field not in fields.values()]
    # A number that no other file has counts the trials of one person.
    counts_trials = with_label and len(unnamed) == 1 and all(map(str.isdecimal, unnamed[0]))
    if "subject" in free and (has_one_person or counts_trials):
        free.remove("subject")
    if len(unnamed) < len(free) and "session" in free:
        free.remove("session")
    fields |= dict(zip(unnamed, free, strict=False))
    if not with_label and "label" in fields.values():  # without `{run}`, each file is a run
        fields = {column: name for column, name in fields.items() if name not in ("label", "run")}
    text = "".join(
        f"{{{fields[column]}}}" if column in fields else "*" if _varies(column) else column[0]
        for column in columns
    )
    return Pattern(text, names_people)


def _named_by(before: str) -> tuple[str, str]:
    """Return the field that the end of this text announces, and the word with which it does."""
    for field, words in _WORDS.items():
        found = re.search(rf"(?<![a-z])({words})[_\- ]?$", before, re.IGNORECASE)
        if found:
            return field, found[1]
    return "", ""
