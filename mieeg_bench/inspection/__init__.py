"""A look at recordings before anything is trained."""

from pathlib import Path

from mieeg_bench.core.files import write_text
from mieeg_bench.core.ledger import Ledger
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.datasets import data_folder
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.inspection.drafting import Draft
from mieeg_bench.inspection.page import write_page
from mieeg_bench.inspection.survey import Problem, Survey, survey_dataset
from mieeg_bench.study import load_study
from mieeg_bench.study.datasets import resolve_datasets
from mieeg_bench.study.files import shipped


def inspect_data(
    source: str | Path, out: str | Path, data_dir: str | Path | None = None, quiet: bool = False
) -> Path:
    """Write a page and `problems.csv` on a study's recordings into `out`, and return the page.

    For a folder or a recording in place of a study, also draft `study.yml`.
    """
    path, folder, reporter = Path(source).expanduser(), Path(out).expanduser(), Reporter(quiet)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{out} is a file. Name a folder as --out.")
    is_study = path.suffix.lower() in (".yml", ".yaml") or not path.exists()
    if not path.exists() and path.stem not in shipped("studies"):
        raise InputError(f"{source} does not exist. Name a study, a folder or a recording.")
    ledger = Ledger(folder, "inspection", reporter.say)
    with data_folder(data_dir), one_quiet_thread(), ledger.writing(replace_all=False) as files:
        if is_study:
            study, path = load_study(source)
            with blaming(path):
                sources = resolve_datasets(
                    study.without_evaluation().model_copy(update={"online": None}), path.parent
                )
            surveys = [survey_dataset(own, files, reporter) for own in sources]
            write_page(files, str(study.name), surveys)
        else:
            draft = Draft(path.resolve(), folder.resolve())
            try:
                survey = survey_dataset(draft.source(), files, reporter)
            except InputError as error:  # the draft is where to state what the files lack
                survey = Survey(path.name, [Problem("", "", "", "", "unreadable", str(error))])
            write_text(files / "study.yml", text := draft.text(survey))
            write_page(files, path.resolve().name, [survey], text)
            surveys = [survey]
    reporter.say(" ".join(survey.summary() for survey in surveys))
    return ledger.latest("index.html")
