import moabb.datasets
import pytest
from moabb.paradigms import MotorImagery

from mieeg_bench.datasets import DATASETS, Simulated, find_dataset
from mieeg_bench.errors import InputError


def test_our_datasets_and_moabbs_are_found_by_class_name():
    assert find_dataset("Simulated") is Simulated
    assert find_dataset("BNCI2014_001") is moabb.datasets.BNCI2014_001


@pytest.mark.parametrize("name", DATASETS)
def test_moabb_accepts_each_of_ours_as_motor_imagery(name):
    assert MotorImagery(n_classes=2).is_valid(find_dataset(name)())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Simulatd", 'Did you mean "Simulated"'),
        ("BNCI2014-001", 'Did you mean "BNCI2014_001"'),
        ("BNCI2014_009", "is a p300 dataset"),
    ],
)
def test_other_names_are_refused_with_the_cure(name, message):
    with pytest.raises(InputError, match=message):
        find_dataset(name)
