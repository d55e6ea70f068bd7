"""The sections on power, reliability and who gains, where they apply and where they do not."""

import numpy as np
import pytest

from mieeg_bench.report.figures import house_style, save
from mieeg_bench.report.results_file import from_frame
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.sections.power import power_section
from mieeg_bench.report.sections.reliability import reliability_section
from mieeg_bench.report.sections.skill import skill_section
from mieeg_bench.stats.power import detectable_effect
from tests.fake_runs import fake_run, results_frame
from tests.labelled_runs import knowing, labelled_run, session
from tests.reports import analysis_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SCORES = np.random.default_rng(0).uniform(0.5, 0.9, (3, 10))


def tables_of(comparison):
    analysis = analysis_of(comparison)
    sections = [build(analysis) for build in (power_section, reliability_section, skill_section)]
    assert not any(section.findings or section.cautions for section in sections)
    return {name: table for section in sections for name, table in section.tables.items()}


def of_file(**scores):
    return from_frame(results_frame(scores), None, "A")


def test_a_results_file_gives_power_alone_and_each_family_has_its_own_correction():
    comparison = of_file(A=SCORES[0], B=SCORES[1], C=SCORES[2], D=SCORES[0] + SCORES[1] / 10)
    comparison.bases = {"D": "A"}
    tables = tables_of(comparison)
    assert list(tables) == ["power"]
    data = tables["power"].data.set_index("pipeline_a")
    assert data["n_comparisons"].to_dict() == {"B": 2, "C": 2, "D": 1}
    sd = np.std(SCORES[1] - SCORES[0], ddof=1)
    assert data.loc["B", "detectable"] == pytest.approx(sd * detectable_effect(10, 2))
    n = data.loc["B", "subjects_for_2"]
    assert detectable_effect(n, 2) <= 0.02 / sd < detectable_effect(n - 1, 2)
    assert data["detectable"].is_monotonic_increasing


def test_too_few_subjects_detect_nothing_and_equal_differences_tell_nothing():
    few = SCORES[:, :4]
    (grid,) = tables_of(of_file(A=few[0], B=few[1], C=few[0] + 0.05))["power"].grids
    assert [(row[0], row[4]) for row in grid.rows] == [("B", "∞")]
    assert "give no SD: C." in grid.caption and "too few subjects for any" in grid.caption
    assert not tables_of(of_file(A=SCORES[0], B=SCORES[0]))
    assert not tables_of(of_file(A=SCORES[0]))


def test_verdicts_are_in_plain_words_and_pipelines_without_probabilities_are_named(tmp_path):
    correct = {"Bold": 12, "Shy": 18, "Fair": 15, "Mute": 15}  # or 2 more, of 20 at 80 %
    run = fake_run(
        tmp_path,
        pipelines=tuple(correct),
        sessions=(1,) * 6,
        seeds=(1, 2),
        hits=lambda entry, _: correct[entry.pipeline] + entry.fold % 3,
    )
    run.predictions.loc[run.predictions["pipeline"] == "Mute", "p_left_hand":] = np.nan
    table = tables_of(from_runs([run]))["reliability"]
    assert table.data["overconfidence"].abs().tolist() == pytest.approx([0, 0.15, 0.15])
    assert dict(table.data[["pipeline", "verdict"]].to_numpy()) == {
        "Fair": "not settled",
        "Bold": "overconfident",
        "Shy": "underconfident",
    }
    assert "No probabilities: Mute." in table.grids[0].caption


def test_who_gains_is_told_and_drawn_with_three_classes(tmp_path):
    def by_subject(gain):
        return lambda trials, rng: knowing(0.3 + gain * trials["subject"].iloc[0])(trials, rng)

    gains = {"Middle": 0.04, "Steep": 0.08, "Flat": 0}
    decoders = {name: by_subject(gain) for name, gain in gains.items()}
    analysis = analysis_of(from_runs([labelled_run(tmp_path, [session(400, 400, 400)], decoders)]))
    section = skill_section(analysis)
    assert section.tables["skill"].data[["pipeline", "verdict"]].to_numpy().tolist() == [
        ["Steep", "rises with skill"],
        ["Flat", "falls with skill"],
    ]
    with house_style():
        figure = section.figures["skill"].draw()
        save(figure, tmp_path / "skill")
    assert figure.axes[0].get_title() == "Steep: rises with skill"
    assert len(figure.axes[0].lines[1].get_xdata()) == 2 * 8


def test_an_unfinished_pipeline_has_no_reliability_and_pairs_use_whole_subjects(tmp_path):
    def skip(entry):
        return (entry.pipeline, entry.fold, entry.seed) == ("CSP", 0, 2)

    tables = tables_of(from_runs([fake_run(tmp_path, sessions=(1,) * 7, seeds=(1, 2), skip=skip)]))
    assert tables["reliability"].data["pipeline"].tolist() == ["Net"]
    assert [tables[name].data["n_subjects"].item() for name in ("power", "skill")] == [6, 6]


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ({"sessions": (2,)}, ["reliability"]),
        ({"sessions": (1,) * 6, "pipelines": ("CSP",)}, ["reliability"]),
        ({"sessions": (1,) * 6, "hits": lambda *_: 20}, ["reliability"]),
        ({"skip": lambda _: True}, []),
    ],
    ids=["one subject", "one pipeline", "all perfect", "nothing finished"],
)
def test_what_cannot_be_told_is_left_out(tmp_path, study, expected):
    assert list(tables_of(from_runs([fake_run(tmp_path, **study)]))) == expected
