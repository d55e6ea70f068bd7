# MFMSRNet, Figure 6: each band alone, on BCI IV 2a
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: [4, 40], filter: iir, sfreq: 250}
pipelines:
  - MFMSRNet # all four bands
  - {name: MFMSRNet mu only, base: MFMSRNet, model: {bands: [[8, 13]]}}
  - {name: MFMSRNet low beta only, base: MFMSRNet, model: {bands: [[13, 20]]}}
  - {name: MFMSRNet high beta only, base: MFMSRNet, model: {bands: [[20, 30]]}}
  - {name: MFMSRNet gamma only, base: MFMSRNet, model: {bands: [[30, 40]]}}
seeds: [2024]
training: {recipe: paper}
