# MFMSRNet, Figure 6: each band alone, on stroke patients
datasets:
  # The patients who had sequential stimulation, which is the dataset's default condition.
  - {name: LowerLimbMI, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 25]}
evaluation: CrossSubject
trials:
  tmax: 5
  band: [4, 40]
  filter: iir
  sfreq: 250
  # The paper does not name its 40 channels. These are our choice.
  channels: [
    F5, F3, F1, Fz, F2, F4, F6,
    FT7, FC5, FC3, FC1, FCz, FC2, FC4, FC6, FT8,
    T7, C5, C3, C1, Cz, C2, C4, C6, T8,
    TP7, CP5, CP3, CP1, CP2, CP4, CP6, TP8,
    P7, P5, P3, Pz, P4, P6, P8,
  ]
pipelines:
  - MFMSRNet # all four bands
  - {name: MFMSRNet mu only, base: MFMSRNet, model: {bands: [[8, 13]]}}
  - {name: MFMSRNet low beta only, base: MFMSRNet, model: {bands: [[13, 20]]}}
  - {name: MFMSRNet high beta only, base: MFMSRNet, model: {bands: [[20, 30]]}}
  - {name: MFMSRNet gamma only, base: MFMSRNet, model: {bands: [[30, 40]]}}
seeds: [2024]
training: {recipe: paper}
