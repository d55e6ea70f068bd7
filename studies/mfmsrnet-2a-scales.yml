# MFMSRNet, Table 2: each subset of scales, on BCI IV 2a
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: [4, 40], filter: iir, sfreq: 250}
pipelines:
  - MFMSRNet # all three scales
  - {name: MFMSRNet whole only, base: MFMSRNet, model: {scales: [whole]}}
  - {name: MFMSRNet hemispheres only, base: MFMSRNet, model: {scales: [hemispheres]}}
  - {name: MFMSRNet local only, base: MFMSRNet, model: {scales: [local]}}
  - {name: MFMSRNet without whole, base: MFMSRNet, model: {scales: [hemispheres, local]}}
  - {name: MFMSRNet without hemispheres, base: MFMSRNet, model: {scales: [whole, local]}}
  - {name: MFMSRNet without local, base: MFMSRNet, model: {scales: [whole, hemispheres]}}
seeds: [2024]
training: {recipe: paper}
