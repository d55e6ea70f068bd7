"""A new file format is one function and one row of `FORMATS`."""

import numpy as np

from mieeg_bench.datasets import Recordings
from mieeg_bench.datasets.recordings import formats
from mieeg_bench.datasets.recordings.reading import Recording


def read_counts(path, options, keys):
    values = np.fromfile(path).reshape(2, -1)
    return Recording.of_array(values, 100, ["C3", "C4"], {"": [(1, "L"), (6, "R")]}, units="uV")


def test_a_row_of_the_table_is_all_that_a_format_needs(tmp_path, monkeypatch):
    row = formats.Format((".counts",), 3, read_counts)
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, row])
    values = np.random.default_rng(0).normal(0, 10, (2, 1200))
    values.tofile(tmp_path / "1.counts")
    (tmp_path / "1.txt").write_text("notes beside it")
    dataset = Recordings("{subject}.*", {"L": "left", "R": "right"}, root=tmp_path)
    raw = dataset.get_data([1])[1]["0"]["0"]
    np.testing.assert_allclose(raw.get_data(units="uV"), values)
    assert raw.annotations.description.tolist() == ["left", "right"]
    assert dataset.data_path(1) == [tmp_path / "1.counts"]
