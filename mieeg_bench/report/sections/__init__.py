"""The sections of a report, in the order of the page.

Each is a function from one dataset's `Analysis` to a `Section`, which holds its tables, figures,
findings and sentences on methods. Where it does not apply, it returns an empty one.
"""

from mieeg_bench.report.sections.calibration import calibration_section
from mieeg_bench.report.sections.comparisons import ablations_section, comparisons_section
from mieeg_bench.report.sections.cost import cost_section
from mieeg_bench.report.sections.errors import errors_section
from mieeg_bench.report.sections.leaderboard import leaderboard_section
from mieeg_bench.report.sections.online import online_section
from mieeg_bench.report.sections.people import people_section
from mieeg_bench.report.sections.power import power_section
from mieeg_bench.report.sections.published import published_section
from mieeg_bench.report.sections.reliability import reliability_section
from mieeg_bench.report.sections.skill import skill_section
from mieeg_bench.report.sections.subjects import subjects_section
from mieeg_bench.report.sections.summary import summary_section
from mieeg_bench.report.sections.sweeps import sweep_section

__all__ = ["SECTIONS"]

SECTIONS = [
    summary_section,
    subjects_section,
    comparisons_section,
    ablations_section,
    power_section,
    skill_section,
    people_section,
    online_section,
    sweep_section,
    calibration_section,
    reliability_section,
    errors_section,
    cost_section,
    leaderboard_section,
    published_section,
]
