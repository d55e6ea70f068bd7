# RMF-Net, Table 5: 3 to 6 modes, left against right hand
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {classes: [left_hand, right_hand], tmax: 4, band: null, sfreq: 250}
pipelines:
  - RMFNet # 4 modes
  - {name: RMFNet with 3 modes, base: RMFNet, model: {n_modes: 3}}
  - {name: RMFNet with 5 modes, base: RMFNet, model: {n_modes: 5}}
  - {name: RMFNet with 6 modes, base: RMFNet, model: {n_modes: 6}}
seeds: [2024]
training: {recipe: paper}
