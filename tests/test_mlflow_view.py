import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from mieeg_bench.report import write_report
from mieeg_bench.tracking import log_run
from tests.browser import page
from tests.fake_runs import fake_run
from tests.mlflow_server import serving

pytestmark = pytest.mark.slow

HITS = {"CSP": 11, "a_b & <c> 100%": 17, "=1+1": 13}  # of 20 trials
ACCURACIES = {
    f"{name} (simulated{', not above chance' * (hits < 17)})": hits / 20
    for name, hits in HITS.items()
}

# MLflow's markup does not keep a metric's cells in one row, so read the line as the eye does.
RIGHT_OF = """heading => {
    const own = heading.getBoundingClientRect(), middle = own.top + own.height / 2;
    return [...heading.closest(".CompareRunView").querySelectorAll("*")]
        .filter(element => !element.children.length && element.textContent.trim())
        .map(element => [element.getBoundingClientRect(), element.textContent.trim()])
        .filter(([box]) => box.left >= own.right && box.top < middle && middle < box.bottom)
        .sort(([a], [b]) => a.left - b.left)
        .map(([, text]) => text);
}"""


def test_a_moved_studys_pipelines_are_ranked_and_compared_under_their_names(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    run = fake_run(tmp_path / "run", pipelines=tuple(HITS), hits=lambda e, _: HITS[e.pipeline])
    write_report(run)
    with page(width=1600) as tab:
        log_run(run)
        with serving(run.folder.path.rename(tmp_path / "moved")) as (_, _, url):
            tab.goto(url)
            ranked = sorted(ACCURACIES.items(), key=lambda item: -item[1])

            def assert_ranked():
                for row, (_, accuracy) in enumerate(ranked):
                    cell = tab.locator(f".ag-row[row-index='{row}'] [col-id='metrics.`accuracy`']")
                    assert float(cell.inner_text(timeout=40_000)) == pytest.approx(accuracy)

            assert_ranked()
            assert not tab.locator("[data-component-id^='mlflow.assistant.chat_panel']").count()
            tab.locator("[data-component-id$='metadata_editor.expand_button']").click()
            main = tab.locator("table", has_text="Mean rank").locator("td:first-child")
            names = [text.strip(" †\u2003") for text in main.all_inner_texts()]
            assert names[: len(ranked)] == [name.partition(" (")[0] for name, _ in ranked]
            tab.reload()
            assert_ranked()
            tab.locator(".ag-header-select-all input:visible").check()
            tab.get_by_role("button", name="Compare", exact=True).click()
            names = tab.get_by_text("Run Name:", exact=True).evaluate(RIGHT_OF)
            metric = tab.locator(".CompareRunView a").filter(
                has_text=re.compile(r"^\s*accuracy\s*$")
            )
            accuracies = [float(text) for text in metric.evaluate(RIGHT_OF)]
            assert list(zip(names, accuracies, strict=True)) == ranked

            run_id = tab.get_by_role("link", name=re.compile("^[0-9a-f]{32}$")).first.inner_text()
            tab.go_back()
            assert_ranked()
            tab.reload()
            assert_ranked()

            experiment = url.partition("/runs")[0]
            tab.goto(f"{experiment}/runs/{run_id}/artifacts/report/index.html")
            report = tab.frame_locator("iframe")
            with tab.expect_download(timeout=40_000) as download:
                report.get_by_role("link", name="CSV").first.click()
            assert len(pd.read_csv(download.value.path())) == len(HITS)
            report.locator("#contents").get_by_role("link", name="Citations").click()
            expect(report.locator("#citations")).to_be_in_viewport()
