# RMF-Net, Table 6: the excitation's reduction ratio, 0.25 to 8
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: null, sfreq: 250}
pipelines:
  - RMFNet # ratio 1
  - {name: RMFNet with ratio 0.25, base: RMFNet, model: {ratio: 0.25}}
  - {name: RMFNet with ratio 0.5, base: RMFNet, model: {ratio: 0.5}}
  - {name: RMFNet with ratio 2, base: RMFNet, model: {ratio: 2}}
  - {name: RMFNet with ratio 4, base: RMFNet, model: {ratio: 4}}
  - {name: RMFNet with ratio 8, base: RMFNet, model: {ratio: 8}}
seeds: [2024]
training: {recipe: paper}
