"""The steps of `inspect`: guess each dataset, survey it, mend the study, and write the page."""

import shutil
from copy import deepcopy
from pathlib import Path
from typing import Any

from mieeg_bench.core.cache_limit import using_cache
from mieeg_bench.core.files import write_text
from mieeg_bench.core.ledger import Ledger
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.shipped import shipped
from mieeg_bench.datasets import data_folder
from mieeg_bench.errors import InputError, UnsettledError, blaming
from mieeg_bench.inspection.draft import Draft
from mieeg_bench.inspection.folders import read_folder
from mieeg_bench.inspection.guessing import Guess, best_guess
from mieeg_bench.inspection.mending import mended
from mieeg_bench.inspection.page import write_page
from mieeg_bench.inspection.survey import OPEN, Problem, Survey, survey_dataset
from mieeg_bench.study import load_study

_ROUNDS = 3  # of guessing from some files and then reading all
_WITHIN = ["WithinSession", *({"name": "WithinSession", "folds": n} for n in (3, 2))]
_ON_NAMES = (
    "The files do not name their electrodes. To interpolate bad ones and to see the scalp, "
    "list them in the files' order under `parameters`, as in channel_names: [C3, Cz, C4]"
)


@using_cache()
def inspect_data(
    source: str | Path, out: str | Path, data_dir: str | Path | None = None, quiet: bool = False
) -> Path:
    """Look at the recordings of a study, a folder or one file, and return the page on them.

    `out` also gets `problems.csv`, and a `study.yml` with every guess and mend as a line. A copy
    of a study loses its comments, and finds the same files. To tell whether it runs, its trials are
    loaded into the cache and its folds are made. The user's own pipelines are not checked.
    """
    path, folder, reporter = Path(source).expanduser(), Path(out).expanduser(), Reporter(quiet)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{out} is a file. Name a folder as --out.")
    if not path.exists() and path.stem not in shipped("studies"):
        raise InputError(f"{source} does not exist. Name a study, a folder or a recording.")
    ledger = Ledger(folder, "inspection", reporter.say)
    with data_folder(data_dir), one_quiet_thread(), ledger.writing(replace_all=False) as files:
        if path.suffix.lower() in (".yml", ".yaml") or not path.exists():
            study, path = load_study(source)
            name, draft, surveys = str(study.name), Draft.of_study(study, path), []
            evaluations = [draft.content["evaluation"]]
            for index, dataset in enumerate(draft.content["datasets"]):
                with blaming(f"{path}: datasets[{index}]"):
                    surveys.append(_survey(draft, index, [Guess(dataset)], files, reporter))
        else:
            name, draft = path.resolve().name, Draft.for_folder()
            found = read_folder(path.resolve(), folder.resolve())
            surveys = [_survey(draft, 0, found.datasets, files, reporter)]
            evaluations = _evaluations(draft, surveys[0], found.names_people)
        draft, verdict = _finished(draft, surveys, evaluations, data_dir)
        draft.comment((), verdict)
        kinds = {p.problem for survey in surveys for p in survey.problems if p.status == OPEN}
        if kinds:
            draft.comment((), f"No line mends these problems: {', '.join(sorted(kinds))}.")
        text = draft.text()
        is_in_place = not draft.is_new and path.resolve().parent == folder.resolve()
        if is_in_place and draft.content == Draft.of_study(study, path).content:
            shutil.copyfile(path, files / "study.yml")  # with its comments
        else:
            write_text(files / "study.yml", text)
        write_page(files, name, surveys, text, verdict)
    reporter.say(" ".join([*(survey.summary() for survey in surveys), verdict]))
    return ledger.latest("index.html")


def _survey(draft: Draft, index: int, starts: list[Guess], out: Path, reporter: Reporter) -> Survey:
    """Put the best guess at a dataset into the draft, and look at every run with it."""
    if starts[0].dataset["name"] not in ("Recordings", "Epoched"):
        return survey_dataset(draft.source(starts[0].dataset), out, reporter)
    surveyed, doubtful = None, set[Path]()
    for _ in range(_ROUNDS):
        guess = best_guess(draft, starts, doubtful)
        if guess.dataset == surveyed:
            break
        try:
            source = draft.source(guess.buildable)
        except InputError as error:  # `Epoched` opens a file when it is built
            survey = Survey(
                guess.dataset["name"], [Problem("", "", "", "", "unreadable", str(error))]
            )
            if isinstance(error, UnsettledError):
                survey.unsettled[Path()] = error
            elif not draft.is_new:
                raise
            break
        survey, surveyed = survey_dataset(source, out, reporter), guess.dataset
        doubtful.update(survey.unsettled)
        if not doubtful:
            break
    _write_dataset(draft, index, guess, survey)
    return survey


def _write_dataset(draft: Draft, index: int, guess: Guess, survey: Survey) -> None:
    """Write a dataset's lines, and ask for those at which there is no guess."""
    draft.content["datasets"][index] = deepcopy(guess.dataset)
    keys = ("datasets", index, "parameters")
    for key, reason in guess.reasons.items():
        draft.comment((*keys, key), f"Guessed: {reason}")
    if survey.lacks_names:
        draft.comment(keys, _ON_NAMES)
    if len(survey.unsettled) >= len(survey.runs):  # a few such files are skipped instead
        first_errors = {error.key: error for error in reversed(survey.unsettled.values())}
        for key, error in first_errors.items():
            draft.ask((*keys, key), guess.parameters.get(key), str(error))
    if not survey.runs and not survey.unsettled:
        draft.hindrances.append(f"No file can be read. {survey.problems[0].detail}")
    elif not guess.parameters.get("events"):
        markers = ", ".join(f"{marker} ({n})" for marker, n in survey.markers.most_common(30))
        text = "Name the class of each cue, as in {T1: left_hand, T2: right_hand}. "
        if markers:
            text += f"None of these markers looks like one: {markers}."
        elif survey.runs:
            text += "No marker was found. State `marker_column`, or a table as `events_file`."
        else:
            text += "Or fill in the rest and inspect this study, for a guess."
        draft.ask((*keys, "events"), {}, text)


def _evaluations(draft: Draft, survey: Survey, names_people: bool) -> list[Any]:
    """Return the evaluations that a folder allows, the most telling first."""
    sessions = {(run.subject, run.session) for run in survey.runs}
    within = ["CrossSession", *_WITHIN] if len(sessions) > len(survey.subjects) else _WITHIN
    if len(survey.subjects) < 2:
        return within
    if names_people:
        return ["CrossSubject", *within]
    draft.comment(
        ("evaluation",),
        "Are the subjects different people? The files' names leave that in doubt. If they are, "
        "CrossSubject tests on new people. If they are not, correct `files`.",
    )
    return within


def _finished(
    draft: Draft, surveys: list[Survey], evaluations: list[Any], data_dir: str | Path | None
) -> tuple[Draft, str]:
    """Return the first mended study that `run` accepts, or else the first, and a verdict on it."""
    draft.content["evaluation"] = evaluations[0]
    if draft.hindrances:
        return mended(draft, surveys), f"The study does not run yet. {' '.join(draft.hindrances)}"
    refusals: dict[str, str] = {}  # by the study's text, as the mends may be the same
    for keep_readable in (False, True):
        result = mended(draft, surveys, keep_readable)
        for evaluation in evaluations:
            result.content["evaluation"] = evaluation
            text = result.text()
            refusals[text] = refusals.get(text) or result.refusal(data_dir)
            first = next(iter(refusals.values()))
            if not refusals[text]:
                if evaluation != evaluations[0]:
                    result.comment(("evaluation",), f"{evaluations[0]} was refused: {first}")
                return result, "The study passes the checks that `run` makes of the data."
    return mended(draft, surveys), f"The study does not run yet: {first}"
