import numpy as np
import pytest

from mieeg_bench import load_decoder, train_decoder
from tests import lsl_session
from tests.studies import write_study

pytestmark = pytest.mark.slow


def test_a_real_recording_over_real_lsl_gives_the_replay_and_survives_trouble(real_data, tmp_path):
    keys = {
        "datasets": [{"name": "PhysionetLeftRight", "subjects": [2, 7]}],
        "trials": {"band": [8, 32], "align": "riemannian", "channels": ["C3", "Cz", "C4"]},
        "online": {"step": 0.5, "false_per_minute": 10},
    }
    model = train_decoder(
        write_study(tmp_path, **keys), "TangentSpace", tmp_path / "model", real_data
    )
    recording = next(real_data.rglob("S015R04.edf"))
    if (found := lsl_session.in_namespace(lsl_session.__file__, model, recording)) is None:
        pytest.skip("no network namespace, without which LSL could reach other computers")
    assert found["devices"] == ["lo"]
    assert found["visible"] == ["amp", "amp-commands", "amp-probabilities"]  # with LSL's defaults
    replayed = load_decoder(model).replay(recording).query("time < 35")
    times, probabilities = np.array(found["times"]), np.array(found["probabilities"])
    np.testing.assert_allclose(times[times < 35], replayed["time"], atol=2e-3)
    np.testing.assert_allclose(probabilities[times < 35], replayed.filter(like="p_"), atol=1e-5)
    commands = [row[-1] for row in found["rows"] if row[-1]]
    assert [name for (name,) in found["commands"]] == commands
    expected = [name for name in replayed["command"] if name]
    assert commands[: len(expected)] == expected != []

    is_bad = np.isnan(probabilities[:, 0])
    assert times[is_bad].round(1).tolist() == [
        *(36, 36.5, 37), *(40.5, 41, 41.5, 42), *(50.5, 51, 51.5)
    ]  # fmt: skip
    assert not any(row[-1] for row, bad in zip(found["rows"], is_bad, strict=True) if bad)
    assert times[-1] > 59
