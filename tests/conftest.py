import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]

# As in the command: the libraries make a million lasting objects, and searching them takes seconds.
gc.set_threshold(50_000)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have most tests


def pytest_collection_finish():
    gc.freeze()


def pytest_unconfigure():
    if "triton" in sys.modules:  # it would list its uncollected objects as leaks
        gc.unfreeze()


def pytest_collection_modifyitems(items):
    """Start with the files that have slow tests, so that parallel workers end together."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def real_data():
    """MNE's data folder with the PhysioNet recordings of subjects 1-16."""
    folder = Path(os.environ.get("MIEEG_BENCH_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "MNE-eegbci-data").is_dir():
        reason = f"no PhysioNet recordings in {folder}; set MIEEG_BENCH_TEST_DATA"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder.resolve()


@pytest.fixture(scope="session", autouse=True)
def own_cache_and_settings(tmp_path_factory):
    """Keep the tests out of the user's cache, MNE configuration and MLflow server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MIEEG_BENCH_CACHE", "_MNE_FAKE_HOME_DIR", "MNE_DATA", "MOABB_RESULTS"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture
def quick(tmp_path, monkeypatch):
    from tests.quick_runs import quick_runner

    return quick_runner(tmp_path, monkeypatch)
