"""A network that does not fit its trials says so when it is built."""

import mne
import pytest
import torch

from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError
from mieeg_bench.training.networks import NetworkSpec

NAMES = ("C3", "Cz", "C4")


@pytest.mark.parametrize(
    ("network", "arguments", "sfreq", "n_times", "reason"),
    [
        ("TSSEFFNet", {}, 160, 480, "at least 481 samples"),
        ("MSCFormer", {}, 250, 40, "pools 44 samples"),
        ("CorAtt", {}, 125, 100, "at least 120 samples"),
        ("CorAtt", {"form": "intend"}, 125, 438, 'Did you mean "intended"'),
        ("GraphCSPNet", {}, 84, 336, "above 84 Hz"),
        ("GraphCSPNet", {"shrinkage": 0}, 250, 1000, "between 0 and 1"),
        ("TensorCSPNet", {}, 250, 200, "at least 1 s"),
        ("AttentionBaseNet", {}, 250, 100, r"minimum required \(180\)"),
        ("IFNet", {}, 250, 500, r"not divisible by stride_factor \(8\)"),
        ("IFNet", {"kernel_sizes": [63]}, 250, 1000, "one kernel size for each band"),
        ("FBCNet", {}, 250, 750, r"not divisible by stride_factor \(4\)"),
        ("FBMSNet", {}, 250, 750, r"not divisible by stride_factor \(4\)"),
        ("FBLightConvNet", {}, 250, 600, r"not divisible by win_len \(250\)"),
        ("Deep4Net", {}, 250, 200, "minimum required"),
        ("ShallowFBCSPNet", {"final_conv_length": 2}, 250, 500, "not one score a trial and class"),
    ],
)
def test_it_refuses_with_the_reason(network, arguments, sfreq, n_times, reason):
    with mne.use_log_level("error"), pytest.raises(InputError, match=reason):
        NetworkSpec(network, arguments).build(TrialInfo(NAMES, sfreq, n_times), 2)


@pytest.mark.parametrize("network", ["EEGTCNet", "TCFormer", "CTNet"])
def test_it_refuses_where_only_the_first_forward_pass_would_fail(network):
    NetworkSpec(network).kind(n_chans=3, n_outputs=2, n_times=40)
    with pytest.raises(InputError, match="3 channels and 40 samples"):
        NetworkSpec(network, {}).build(TrialInfo(NAMES, 250, 40), 2)


def test_the_check_changes_neither_the_weights_nor_the_random_state():
    torch.manual_seed(0)
    expected = (
        NetworkSpec("EEGNet").kind(n_chans=3, n_outputs=2, n_times=200),
        torch.get_rng_state(),
    )
    torch.manual_seed(0)
    built = NetworkSpec("EEGNet", {}).build(TrialInfo(NAMES, 250, 200), 2)
    assert built.training
    assert torch.equal(torch.get_rng_state(), expected[1])
    torch.testing.assert_close(built.state_dict(), expected[0].state_dict(), rtol=0, atol=0)
