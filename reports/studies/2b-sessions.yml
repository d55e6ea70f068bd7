# BCI IV 2b: trained on each person's sessions 1–3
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
evaluation: {name: CrossSession, test_sessions: [4E, 5E]}
trials: {sfreq: 160, band: [8, 32], align: riemannian, channels: [C3, Cz, C4]}
augment: mirror
pipelines:
  - RMFNet
  - MFMSRNet
  - MBFT
  - EEGNet
  - ATCNet
  - TangentSpace
  - CSP
  - Best
  - {name: RMFNet-pretrained, base: RMFNet, weights: physionet-RMFNet}
  - {name: MFMSRNet-pretrained, base: MFMSRNet, weights: physionet-MFMSRNet}
  - {name: MBFT-pretrained, base: MBFT, weights: physionet-MBFT}
  - {name: EEGNet-pretrained, base: EEGNet, weights: physionet-EEGNet}
  - {name: ATCNet-pretrained, base: ATCNet, weights: physionet-ATCNet}
reference: TangentSpace
