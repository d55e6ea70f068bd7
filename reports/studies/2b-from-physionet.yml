# BCI IV 2b: trained on PhysioNet alone
note: >-
  The data are BCI Competition IV 2b, by Leeb, Brunner, Müller-Putz, Schlögl and Pfurtscheller (2008), Graz
  University of Technology. This copy is limited to about 8–30 Hz, so it holds no eye movement, and scores lie
  below those published for the wide band. It does not state where its window starts.
datasets:
  - name: Epoched
    parameters:
      name: BCI-IV-2b-copy
      files: B0{subject}0{session}.mat
      events: {1: left_hand, 2: right_hand}
      axes: [time, channel, trial]
      channel_names: [C3, Cz, C4]
      sfreq: 250
      unit: uV
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16], train_only: true}
evaluation: {name: CrossDataset, test_sessions: [4E, 5E]}
trials: {sfreq: 160, band: [8, 32], align: riemannian, channels: [C3, Cz, C4]}
augment: mirror
pipelines: [RMFNet, MFMSRNet, MBFT, EEGNet, ATCNet, TangentSpace, CSP, Best, BestWithEEGNet]
reference: TangentSpace
calibration: {trials: [20]}
