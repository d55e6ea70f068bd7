import shutil

import numpy as np
import pybv
import pytest
from moabb.datasets import Liu2025
from moabb.paradigms import MotorImagery

from mieeg_bench.datasets import LowerLimbMI, data_folder
from mieeg_bench.errors import InputError
from mieeg_bench.paradigms import ImageryTrials

SCALP = ("Fpz", "FC3", "C3", "Cz", "C4", "POz")
OTHERS = ("ECG", "HEOR", "HEOL", "VEOU", "VEOL")
MARKERS = [(500, 1), (1500, 2), (3000, 3), (8100, 7), (8500, 8), (9000, 9)]
TIMES = np.arange(17_000) / 1000
WAVES = 20 * np.sin(2 * np.pi * np.linspace(11.3, 16.3, 11)[:, None] * TIMES)  # microvolts


def write(root, subject=1, conditions=("pre", "mises"), markers=MARKERS):
    folder = root / f"MNE-liu2025-data/sub-{subject:02d}"
    for condition in conditions:
        for run in (1, 2):
            pybv.write_brainvision(
                data=WAVES * 1e-6 + np.linspace(-0.4, 0.4, 11)[:, None],
                sfreq=1000,
                ch_names=[*SCALP, *OTHERS],
                fname_base=f"{folder.name}_ses-{condition}_task-imagery_run-{run:02d}_eeg",
                folder_out=folder / f"ses-{condition}/eeg",
                events=np.array(markers),
            )
    return folder


def load(root, dataset, subject=1):
    with data_folder(root):
        return ImageryTrials(filter="iir").get_data(dataset, [subject])


def test_trials_hold_the_scalps_microvolts_despite_offsets_of_400_mv(tmp_path):
    write(tmp_path)
    x, y, table = load(tmp_path, LowerLimbMI())
    assert x.info.ch_names == SCALP
    assert list(y) == ["gait_imagery", "rest"] * 2
    assert set(table["session"]) == {"1mises"}
    expected = [WAVES[:6, cue : cue + 5000 : 4] for cue in (3000, 9000)] * 2
    np.testing.assert_allclose(x, expected, atol=0.5)


def test_moabb_cuts_the_same_trials_as_from_its_own_class_but_only_on_the_scalp(tmp_path):
    write(tmp_path)
    paradigm = MotorImagery(n_classes=2)
    with data_folder(tmp_path):
        ours, labels, _ = paradigm.get_data(LowerLimbMI(), [1], return_epochs=True)
        theirs, expected, _ = paradigm.get_data(Liu2025("mises"), [1], return_epochs=True)
    assert list(labels) == list(expected)
    assert theirs.ch_names == [*ours.ch_names, *OTHERS]
    np.testing.assert_allclose(ours.get_data(), theirs.get_data(SCALP), atol=1e-12)
    assert np.isfinite([channel["loc"][:3] for channel in ours.info["chs"]]).all()


def test_sessions_and_code_follow_the_conditions_but_not_their_order(tmp_path):
    write(tmp_path, conditions=("pre", "mises", "post"))
    dataset = LowerLimbMI(["post", "pre"])
    assert list(load(tmp_path, dataset)[2]["session"].unique()) == ["0pre", "3post"]
    assert dataset.n_sessions == 2
    assert dataset.code == LowerLimbMI(["pre", "post"]).code != LowerLimbMI().code


def test_subjects_who_lack_a_condition_are_named(tmp_path, caplog):
    write(tmp_path)
    assert LowerLimbMI().subject_list == [*range(1, 16), 25]
    assert LowerLimbMI(["pre", "post"]).left_out == {3: ["post"]}
    load(tmp_path, LowerLimbMI())
    assert "subjects 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 27 lack mises" in caplog.text
    with pytest.raises(InputError, match="16 lack mises"):
        load(tmp_path, LowerLimbMI(), 16)
    with pytest.raises(InputError, match="subject 1 hold mises, pre, but no post"):
        load(tmp_path, LowerLimbMI(["pre", "post"]))


def test_the_files_decide_for_a_subject_who_is_asked_for(tmp_path):
    write(tmp_path, 3, ["post"])
    assert len(load(tmp_path, LowerLimbMI("post", subjects=[3]), 3)[0]) == 4


@pytest.mark.parametrize("suffix", ["vhdr", "eeg"])
def test_an_unreadable_run_is_an_error(tmp_path, suffix):
    next(write(tmp_path).glob(f"ses-mises/eeg/*run-02*.{suffix}")).write_text("")
    with pytest.raises(InputError, match=r"run-02_eeg\.vhdr.*Delete"):
        load(tmp_path, LowerLimbMI())


def test_a_run_without_cues_is_an_error(tmp_path):
    write(tmp_path, markers=[(500, 1)])
    with pytest.raises(InputError, match="has no marker"):
        load(tmp_path, LowerLimbMI())


def test_an_archive_placed_by_hand_is_unpacked_whole_or_not_at_all(tmp_path):
    source, root = write(tmp_path / "elsewhere"), tmp_path / "MNE-liu2025-data"
    archive = root / "zenodo/18987384/sub-01.zip"
    shutil.make_archive(archive.with_suffix(""), "zip", source.parent, source.name)
    whole = archive.read_bytes()
    archive.write_bytes(whole[:1000])
    with pytest.raises(InputError, match=r"sub-01\.zip.*Delete it"):
        load(tmp_path, LowerLimbMI())
    assert [path.name for path in root.iterdir()] == ["zenodo"]
    archive.write_bytes(whole)
    assert len(load(tmp_path, LowerLimbMI())[0]) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"conditions": ["mses"]}, 'Did you mean "mises"'),
        ({"conditions": []}, "is empty"),
        ({"subjects": [28]}, "1 to 27"),
    ],
)
def test_bad_arguments_are_refused_with_the_cure(arguments, message):
    with pytest.raises(InputError, match=message):
        LowerLimbMI(**arguments)
