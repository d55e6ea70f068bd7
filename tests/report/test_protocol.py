import pytest

from mieeg_bench.report.protocol import admits_eye_movement, protocol_text
from tests.fake_runs import fake_run


@pytest.mark.parametrize(
    ("band", "words", "eyes"),
    [
        ((None, 38), "Below 38 Hz", True),
        ((8, None), "Above 8 Hz", False),
        (None, "No filter", True),
    ],
)
def test_a_band_with_an_open_side_is_described(tmp_path, band, words, eyes):
    manifest = fake_run(tmp_path, band=band, simulated=False).manifest
    assert words in protocol_text(manifest.study, manifest.datasets[0])
    assert admits_eye_movement(manifest.study, manifest.datasets[0]) is eyes
