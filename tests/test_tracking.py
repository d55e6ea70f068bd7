import json
import os
import shutil
import signal
import socket
from urllib.request import ProxyHandler, build_opener

import pandas as pd
import pytest

from mieeg_bench.errors import InputError
from mieeg_bench.report import summarize, write_report
from mieeg_bench.tracking import log_results, log_run, serve
from mieeg_bench.tracking.connection import connect, connect_local, mlflow_settings, sqlite_uri
from mieeg_bench.tracking.content import VIEW_TAG
from tests.fake_runs import fake_run, results_frame
from tests.labelled_runs import controls, guessing, knowing, labelled_run, majority, session
from tests.mlflow_server import serving
from tests.reports import draw_only

pytestmark = pytest.mark.slow

ALL = 3  # MLflow's view of active and deleted runs
WRITES = (
    "create_experiment",
    "set_experiment_tag",
    "create_run",
    "log_batch",
    "log_inputs",
    "update_run",
)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so most tests start from a copy."""
    folder = tmp_path_factory.mktemp("empty")
    with mlflow_settings():
        connect_local(folder)
    return folder / "mlflow.db"


@pytest.fixture
def folder(tmp_path, empty_database):
    (tmp_path / "run").mkdir()
    shutil.copy(empty_database, tmp_path / "run")
    return tmp_path / "run"


def client_of(folder):
    with mlflow_settings():
        return connect(sqlite_uri(folder / "mlflow.db"))


def runs_in(folder, level="pipeline", view=1):
    client = client_of(folder)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, f"tags.level = '{level}'", view)
    return sorted(runs, key=lambda run: run.info.run_name)


def names(runs):
    return [run.info.run_name for run in runs]


def ids(runs):
    return {run.info.run_id for run in runs}


def curve(folder, run, name):
    history = client_of(folder).get_metric_history(run.info.run_id, name)
    return sorted((point.step, point.value) for point in history)


def reported(run, text):
    report = run.folder.path / "report"
    shutil.rmtree(report, ignore_errors=True)
    (report / "tables").mkdir(parents=True)
    for name in ("index.html", f"tables/{text}.csv"):
        (report / name).write_text(text)
    return run


def attached(folder, run):
    files = (folder / "mlflow-artifacts").glob(f"**/{run.info.run_id}/**/*.*")
    return {path.name: path.read_text() for path in files}


def test_a_pipeline_is_one_run_with_its_settings_and_the_reports_scores(folder):
    run = fake_run(folder, sessions=(1, 3), seeds=(1, 2), hits=lambda e, _: (10, 18)[e.fold])
    log_run(run)
    _, net = runs = runs_in(folder)
    assert names(runs) == ["CSP (simulated)", "Net (simulated)"]
    assert net.data.metrics["accuracy"] == pytest.approx(0.7)
    for name in ("kappa", "f1", "accuracy_sd"):
        assert net.data.metrics[name] == pytest.approx(summarize(run)[name][0])
    assert net.data.tags["Classifier.model.drop_prob"] == "0.5"
    assert net.data.tags["trials.band"] == "[4.0, 40.0]"
    assert net.data.params == {"dataset": "Toy", "evaluation": "CrossSubject", "pipeline": "Net"}
    assert [used.dataset.name for used in net.inputs.dataset_inputs] == ["Toy"]
    assert (net.data.tags["simulated"], net.data.tags["version.moabb"]) == ("true", "1.7.2")

    folds = runs_in(folder, "fold")
    assert [fold.data.tags["mlflow.parentRunId"] for fold in folds] == [net.info.run_id] * 4
    assert curve(folder, folds[0], "train_loss") == [(1, 0.9), (2, 0.6), (3, 0.4)]
    assert curve(folder, folds[0], "valid_loss") == [(1, 0.8), (3, 0.7)]


def test_the_experiment_shows_the_main_table_until_the_user_describes_it(folder, monkeypatch):
    def description_after(hits):
        write_report(run := fake_run(folder, lr=hits, hits=lambda *_: hits))
        log_run(run)
        return client_of(folder).get_experiment_by_name("fake-study").tags["mlflow.note.content"]

    draw_only(monkeypatch)
    shown = description_after(16).replace("&emsp;", "")
    assert shown.endswith((folder / "report/tables/main.md").read_text("utf-8"))
    assert "| **90.0" in description_after(18)
    client = client_of(folder)
    experiment = client.get_experiment_by_name("fake-study").experiment_id
    client.set_experiment_tag(experiment, "mlflow.note.content", "Mine")
    assert description_after(17) == "Mine"


def test_moabbs_evaluations_are_not_averaged_together(folder):
    means = {"WithinSession": 0.8, "CrossSubject": 0.6}
    frames = [results_frame({"A": [mean]}, evaluation=name) for name, mean in means.items()]
    log_results(pd.concat(frames), "moabb", folder=folder)
    found = {run.info.run_name: run.data.metrics["score"] for run in runs_in(folder)}
    assert found == {"A (WithinSession)": 0.8, "A (CrossSubject)": 0.6}


def test_unequal_classes_are_ranked_by_balanced_accuracy_and_chance_is_marked(folder):
    decoders = {"CSP": guessing, "Net": knowing(0.8), "Vote": majority}
    log_run(fake_run(folder, pipelines=("CSP",)))  # leaves a view that ranks by accuracy
    log_run(labelled_run(folder, [session(40, 10)], decoders, [1, 2]))
    runs = runs_in(folder)
    assert names(runs) == ["CSP (not above chance)", "Net", "Vote (gives one class)"]
    assert [run.data.tags["caution"] for run in runs] == ["not above chance", "", "gives one class"]
    assert {run.data.tags["chance"] for run in runs} == {"0.5"}
    view = client_of(folder).get_experiment_by_name("fake-study").tags[VIEW_TAG]
    assert json.loads(view)["orderByKey"] == "metrics.`balanced_accuracy`"


def test_a_failed_control_marks_every_run_and_spares_a_users_description(folder):
    def logged(*failed):
        run.folder.save_controls(controls("Toy", failed))
        log_run(run.folder.read())
        return runs_in(folder)

    run = fake_run(folder, sessions=(1,), hits=lambda *_: 20)
    client_of(folder).set_tag(logged()[0].info.run_id, "mlflow.note.content", "mine")
    csp, net = runs = logged("eyes")
    assert net.info.run_name == "Net (simulated, failed control: eyes)"
    assert [own.data.tags["failed_controls"] for own in runs + runs_in(folder, "fold")] == [
        "eyes"
    ] * 3
    assert "The control `eyes` beats chance" in net.data.tags["mlflow.note.content"]
    assert csp.data.tags["mlflow.note.content"] == "mine"
    tags = logged()[1].data.tags
    assert tags["failed_controls"] == tags["caution"] == tags["mlflow.note.content"] == ""


def test_any_folder_name_works_and_nothing_is_written_outside_it(tmp_path):
    folder = tmp_path / "a b?c#d%41é"
    run = fake_run(folder, datasets=("A", "B"), pipelines=("CSP",), simulated=False)
    for text in ("old", "new"):
        log_run(reported(run, text))
    assert list(tmp_path.iterdir()) == [folder]
    runs = runs_in(folder)
    assert names(runs) == ["CSP (A)", "CSP (B)"]
    assert attached(folder, runs[0]) == {"index.html": "new", "new.csv": "new"}


def test_logging_again_writes_nothing(folder):
    log_run(reported(fake_run(folder), "same"))
    before = (folder / "mlflow.db").read_bytes()
    log_run(reported(fake_run(folder), "same"))
    assert (folder / "mlflow.db").read_bytes() == before


@pytest.mark.parametrize("last_write", range(1, 11))
def test_an_interrupted_call_is_completed_without_duplicates(folder, monkeypatch, last_write):
    run = fake_run(folder, pipelines=("Net",), sessions=(1,))
    client, done = type(client_of(folder)), []

    def interrupting(write):
        def wrapper(*args, **kwargs):
            done.append(write(*args, **kwargs))
            if len(done) == last_write:
                raise KeyboardInterrupt
            return done[-1]

        return wrapper

    for name in WRITES:
        monkeypatch.setattr(client, name, interrupting(getattr(client, name)))
    with pytest.raises(KeyboardInterrupt):
        log_run(run)
    log_run(run)
    (net,), (fold,) = runs_in(folder, view=ALL), runs_in(folder, "fold", ALL)
    assert net.info.status == fold.info.status == "FINISHED"
    assert len(curve(folder, net, "accuracy")) == 1
    assert len(curve(folder, fold, "train_loss")) == 3


def test_an_interrupted_upload_is_replaced_even_by_the_earlier_report(folder, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    run = fake_run(folder, sessions=(1,))
    log_run(reported(run, "old"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "copyfileobj", interrupt)
        log_run(reported(run, "new"))
    log_run(reported(run, "old"))
    csp, reference = runs_in(folder)
    assert attached(folder, reference) == {"index.html": "old", "old.csv": "old"}
    assert attached(folder, csp) == {"index.html": "old"}


def test_a_moabb_frame_is_logged_once_with_each_subject_counting_once(folder):
    frame = pd.DataFrame(
        {"dataset": "D", "pipeline": "CSP", "subject": ["1", "1", "2"], "score": [0.5, 0.7, 0.9]}
    )
    for results in (frame, frame[::-1], frame.assign(pipeline="TS")):
        log_results(results, "stock", "accuracy", folder)
    csp, _ = runs = runs_in(folder, view=ALL)
    assert names(runs) == names(runs_in(folder)) == ["CSP", "TS"]
    expected = {"accuracy": 0.75, "accuracy_sd": 0.3 / 2**0.5, "n_subjects": 2}
    assert csp.data.metrics == pytest.approx(expected)
    with pytest.raises(InputError, match="lack subject"):
        log_results(frame.drop(columns="subject"), "stock", folder=folder)
    with pytest.raises(InputError, match="numeric"):
        log_results(frame.assign(score=[0.5, None, 0.9]), "stock", folder=folder)
    with pytest.raises(InputError, match="no metric"):
        log_results(frame, "stock", "acuracy", folder)


def test_missing_folds_are_marked_and_get_no_score_until_they_are_finished(folder):
    log_run(fake_run(folder, pipelines=("Net",), skip=lambda entry: entry.fold == 1))
    (net,) = runs_in(folder)
    assert net.info.run_name == "Net (simulated, incomplete: 2 of 3 folds)"
    assert (net.info.status, net.data.metrics) == ("FAILED", {})
    log_run(fake_run(folder, pipelines=("Net",)))
    (net,) = runs_in(folder, view=ALL)
    assert (net.info.run_name, net.info.status) == ("Net (simulated)", "FINISHED")
    assert "accuracy" in net.data.metrics


@pytest.mark.parametrize("change", [{"lr": 0.1}, {"name": "renamed"}])
def test_runs_leave_when_the_study_changes_and_return_when_it_changes_back(folder, change):
    def logged(**study):
        log_run(fake_run(folder, pipelines=("Net",), sessions=(1,), **study))
        return ids(runs_in(folder) + runs_in(folder, "fold"))

    first, changed = logged(), logged(**change)
    assert len(changed) == 2
    assert not first & changed
    assert logged() == first


def test_an_added_seed_keeps_the_logged_curves(folder):
    log_run(fake_run(folder, pipelines=("Net",), sessions=(1,)))
    log_run(fake_run(folder, pipelines=("Net",), sessions=(1,), seeds=(1, 2)))
    (net,) = runs_in(folder)
    parents = [fold.data.tags["mlflow.parentRunId"] for fold in runs_in(folder, "fold", ALL)]
    assert parents == [net.info.run_id] * 2


def test_a_folder_and_its_copy_on_one_server_leave_each_other_alone(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(folder / "mlflow.db"))
    log_run(fake_run(tmp_path / "a", pipelines=("CSP",)))
    first = ids(runs_in(folder))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    log_run(fake_run(tmp_path / "b", pipelines=("Net",)))
    assert names(runs_in(folder)) == ["CSP (simulated)", "Net (simulated)"]
    assert first < ids(runs_in(folder))
    assert not (tmp_path / "a" / "mlflow.db").exists()


def test_a_deleted_experiment_is_restored_only_in_the_folders_own_database(folder, monkeypatch):
    run = fake_run(folder, pipelines=("CSP",))
    log_run(run)
    (csp,) = runs_in(folder)
    client_of(folder).delete_experiment(csp.info.experiment_id)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="was deleted"):
        patch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(folder / "mlflow.db"))
        log_run(run)
    log_run(run)
    assert ids(runs_in(folder)) == ids([csp])


def test_an_unreachable_server_raises(tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(Exception, match="Connection refused"):
            log_run(fake_run(tmp_path / "run"))


def test_telemetry_is_off_unless_the_user_chose(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY", raising=False)
    with mlflow_settings():
        assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert "MLFLOW_DISABLE_TELEMETRY" not in os.environ
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    with mlflow_settings():
        assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "false"


def test_the_ui_rebuilds_a_missing_database_and_ends_on_sigterm(tmp_path):
    folder = reported(fake_run(tmp_path / "a b?#%41é"), "the page").folder.path
    with serving(folder) as (process, address, _):
        run_id = runs_in(folder)[0].info.run_id
        url = f"{address}/get-artifact?run_id={run_id}&path=report/index.html"
        with build_opener(ProxyHandler({})).open(url, timeout=60) as answer:
            assert answer.read() == b"the page"
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 0
    assert len(runs_in(folder)) == 2


def test_runs_reach_a_server_over_http_once(folder, tmp_path, monkeypatch):
    fake_run(folder, pipelines=("CSP",))
    run = fake_run(tmp_path / "other", pipelines=("Net",))
    with serving(folder) as (_, address, _):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        log_run(reported(run, "old"))
        log_run(reported(run, "new"))
    assert attached(folder, runs_in(folder)[1]) == {"index.html": "new", "new.csv": "new"}
    assert names(runs_in(folder, view=ALL)) == ["CSP (simulated)", "Net (simulated)"]
    assert curve(folder, runs_in(folder, "fold")[0], "valid_loss") == [(1, 0.8), (3, 0.7)]


def test_the_ui_names_a_busy_port_and_a_folder_without_a_run(folder, tmp_path):
    fake_run(folder)
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="port"):
        serve(folder, busy.getsockname()[1], browser=False)
    with pytest.raises(InputError, match="holds no run"):
        serve(tmp_path / "nothing", browser=False)
