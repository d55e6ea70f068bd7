# From PhysioNet to BCI IV 2b, with alignment, adaptation and calibration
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
trials: {band: [8, 32], sfreq: 160, align: riemannian, channels: [C3, Cz, C4]}
augment: mirror
pipelines:
  - RMFNet
  - MFMSRNet
  - MBFT
  - ShallowNet
  - EEGNet
  - ATCNet
  - Conformer
  - TangentSpace
  - CSP
  - Best
  - BestWithEEGNet
  - {name: RMFNet unaligned, base: RMFNet, align: none}
  - {name: MFMSRNet unaligned, base: MFMSRNet, align: none}
  - {name: MBFT unaligned, base: MBFT, align: none}
  - {name: ShallowNet unaligned, base: ShallowNet, align: none}
  - {name: EEGNet unaligned, base: EEGNet, align: none}
  - {name: ATCNet unaligned, base: ATCNet, align: none}
  - {name: Conformer unaligned, base: Conformer, align: none}
  - {name: TangentSpace unaligned, base: TangentSpace, align: none}
  - {name: CSP unaligned, base: CSP, align: none}
  - {name: Best unaligned, base: Best, align: none}
  - {name: BestWithEEGNet unaligned, base: BestWithEEGNet, align: none}
  - {name: EEGNet batch_norm, base: EEGNet, adapt: batch_norm}
  - {name: EEGNet mcc, base: EEGNet, adapt: mcc}
  - {name: EEGNet t_time, base: EEGNet, adapt: t_time}
  - TSMNet
reference: TangentSpace
calibration: {trials: [60]}
