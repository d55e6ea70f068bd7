# MFMSRNet: other ways to fuse the bands, on BCI IV 2a (no table in the paper)
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: [4, 40], filter: iir, sfreq: 250}
pipelines:
  - MFMSRNet
  - {name: MFMSRNet with equal weights, base: MFMSRNet, model: {band_attention: equal}}
  - {name: MFMSRNet with self-attention, base: MFMSRNet, model: {band_attention: self}}
  - {name: MFMSRNet with BiSRe first, base: MFMSRNet, model: {bisre_before_fusion: true}}
seeds: [2024]
training: {recipe: paper}
