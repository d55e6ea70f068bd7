# RMF-Net, Table 8: without regions, MVMD or the cross-region block
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: null, sfreq: 250}
pipelines:
  - RMFNet
  - {name: RMFNet without regions, base: RMFNet, model: {regions: single}}
  - {name: RMFNet without MVMD, base: RMFNet, model: {mvmd: false}}
  - {name: RMFNet without cross-region block, base: RMFNet, model: {cross_region: false}}
seeds: [2024]
training: {recipe: paper}
