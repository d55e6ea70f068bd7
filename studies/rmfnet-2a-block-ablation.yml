# RMF-Net, Table 7: without excitation, shuffle or residual
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: null, sfreq: 250}
pipelines:
  - RMFNet
  - {name: RMFNet without excitation, base: RMFNet, model: {excitation: false}}
  - {name: RMFNet without shuffle, base: RMFNet, model: {shuffle: false}}
  - {name: RMFNet without residual, base: RMFNet, model: {residual: false}}
seeds: [2024]
training: {recipe: paper}
