# New people and new days in BCI IV 2b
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
evaluation:
  - {name: CrossSubject, folds: 3, train_sessions: [1T, 2T, 3T], test_sessions: [4E, 5E]}
  - {name: CrossSession, test_sessions: [4E, 5E]}
trials: {band: [8, 32], sfreq: 250, align: riemannian}
augment: mirror
pipelines:
  [RMFNet, MFMSRNet, MBFT, ShallowNet, EEGNet, ATCNet, Conformer, TangentSpace, CSP, Best, BestWithEEGNet]
reference: TangentSpace
