# The papers' figures as printed: accuracy in per cent, and kappa. Nothing here is measured.
# `protocol` holds what a paper states or its dataset implies, and `caveat` what stays open.
# Where two entries suit a run, the first with the run's classes is shown, or else the first.

- source: RMF-Net, Table 1
  dataset: BNCI2014_001
  evaluation: CrossSession
  protocol:
    <<: &rmfnet-2a
      subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9]
      classes: [feet, left_hand, right_hand, tongue]
      channels: 22
      band: null
      seconds: 4
      sfreq: 250
      seeds: [2021, 2023, 2024]
    tested_sessions: [1test]
  training: &rmfnet-training
    {max_epochs: 2000, min_epochs: 600, patience: 150, lr: 0.0002, weight_decay: 0.01, batch_size: 32}
  caveat: the paper names no validation set for early stopping
  figures:
    RMFNet: {accuracy: 80.06, kappa: 0.73}
    ShallowNet: {accuracy: 60.50, kappa: 0.47}
    EEGNet: {accuracy: 70.39, kappa: 0.61}
    EEGTCNet: {accuracy: 75.62, kappa: 0.68}
    TSSEFFNet: {accuracy: 76.65, kappa: 0.69}
    ATCNet: {accuracy: 79.08, kappa: 0.72}
    Conformer: {accuracy: 75.79, kappa: 0.72, caveat: its printed accuracy implies a kappa of 0.68}
    BaseNet: {accuracy: 76.45, kappa: 0.69}
    CTNet: {accuracy: 78.08, kappa: 0.71}
    MSCFormer: {accuracy: 75.25, kappa: 0.67}

- source: RMF-Net, Table 1
  dataset: BNCI2014_001
  evaluation: CrossSubject
  protocol: {<<: *rmfnet-2a, split: leave one subject out}
  training: *rmfnet-training
  caveat: the paper names neither its sessions nor a validation set for early stopping
  figures:
    RMFNet: {accuracy: 63.05, kappa: 0.51}
    ShallowNet: {accuracy: 48.83, kappa: 0.32}
    EEGNet: {accuracy: 52.01, kappa: 0.36}
    EEGTCNet: {accuracy: 55.09, kappa: 0.40}
    TSSEFFNet: {accuracy: 56.74, kappa: 0.42}
    ATCNet: {accuracy: 57.81, kappa: 0.44}
    Conformer: {accuracy: 45.44, kappa: 0.27}
    BaseNet: {accuracy: 57.82, kappa: 0.44}
    CTNet: {accuracy: 59.67, kappa: 0.46}
    MSCFormer: {accuracy: 52.04, kappa: 0.36}

- source: RMF-Net, Table 2
  dataset: PhysionetLeftRight
  evaluation: CrossSubject
  protocol:
    subjects: [1, 10, 20, 30, 40, 50, 60, 70, 80, 90]
    split: leave one subject out
    band: null
    seconds: 4
    sfreq: 250
    channels: 64
    seeds: [2024]
  training: *rmfnet-training
  caveat: >-
    not strictly comparable, as the paper does not name its two classes, and its scores imply 64 or
    90 test trials a subject where left against right imagery has 45
  figures:
    RMFNet: {accuracy: 90.31, model: {regions: physionet-paper}}
    ShallowNet: {accuracy: 85.67}
    Conformer: {accuracy: 87.45}
    CTNet: {accuracy: 87.11}
    MSCFormer: {accuracy: 88.89}

- &rmfnet-two-classes
  source: RMF-Net, Table 5
  dataset: BNCI2014_001
  evaluation: CrossSession
  protocol: {<<: *rmfnet-2a, classes: [feet, tongue], tested_sessions: [1test], seeds: [2024]}
  training: *rmfnet-training
  caveat: the paper names neither this table's split nor a validation set for early stopping
  figures:
    RMFNet: {accuracy: 91.58}

- <<: *rmfnet-two-classes
  protocol: {<<: *rmfnet-2a, classes: [left_hand, right_hand], tested_sessions: [1test], seeds: [2024]}
  figures:
    RMFNet: {accuracy: 91.32}

- source: MFMSRNet, Table 1
  dataset: LowerLimbMI
  evaluation: CrossSubject
  # The patients who had sequential stimulation, the condition that the paper names.
  protocol: {subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 25], channels: 40}
  caveat: >-
    not strictly comparable, as the paper does not name its patients, channels, window, split or
    training settings
  figures:
    MFMSRNet: {accuracy: 94.69, kappa: 0.8938}

# MI-MBFT's figures are those of a summary of the paper, which lacks its tables.
- source: MI-MBFT, Table III
  dataset: BNCI2014_001
  evaluation: WithinSession
  protocol:
    <<: &mbft-2a
      <<: &mbft-trials {band: [1, 40], filter: fir, seconds: 4, sfreq: 250}
      subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9]
      classes: [feet, left_hand, right_hand, tongue]
      channels: 22
    folds: 10
  training: &mbft-training {max_epochs: 200, patience: null, lr: 0.001, batch_size: 100}
  caveat: the paper mentions both ten folds and sessions, and chose depth and heads on these scores
  figures: &mbft-2a-figures
    MBFT: {accuracy: 86.93}

- source: MI-MBFT, Table III
  dataset: BNCI2014_001
  evaluation: CrossSession
  protocol: {<<: *mbft-2a, tested_sessions: [1test]}
  training: *mbft-training
  caveat: >-
    not strictly comparable, as the figure may be from ten folds, and the paper chose depth and
    heads on these scores
  figures: *mbft-2a-figures

- source: MI-MBFT, Table IV
  dataset: GrazII3
  evaluation: WithinSession
  protocol: {<<: *mbft-trials, channels: 3, folds: 10}
  training: *mbft-training
  caveat: how the paper drew its folds is not known
  figures:
    MBFT: {accuracy: 94.64}

- source: MI-MBFT, Table IV
  dataset: PhysionetLeftRight
  evaluation: WithinSession
  protocol: {<<: &mbft-physionet {<<: *mbft-trials, n_subjects: 109, channels: 64}, folds: 10}
  training: *mbft-training
  caveat: >-
    not strictly comparable, as the paper's runs and folds are not known, and all subjects and
    channels are assumed
  figures:
    MBFT: {accuracy: 93.52}

- source: MI-MBFT, Table IV
  dataset: PhysionetLeftRight
  evaluation: CrossSubject
  protocol: *mbft-physionet
  training: *mbft-training
  caveat: >-
    not strictly comparable, as the paper's runs and its split of the subjects are not known, and
    all subjects and channels are assumed
  figures:
    MBFT: {accuracy: 84.07}
