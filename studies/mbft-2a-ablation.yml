# MI-MBFT, Table V: without each module, and each branch alone
datasets: [BNCI2014_001]
evaluation: {name: WithinSession, folds: 10, split: shuffled}
trials: {tmax: 4, band: [1, 40], filter: fir, sfreq: 250}
pipelines:
  - MBFT
  - {name: MBFT without convolutions, base: MBFT, model: {temporal_spatial: false}}
  - {name: MBFT without excitation, base: MBFT, model: {excitation: false}}
  - {name: MBFT high only, base: MBFT, model: {branches: [high]}}
  - {name: MBFT mid1 only, base: MBFT, model: {branches: [mid1]}}
  - {name: MBFT mid2 only, base: MBFT, model: {branches: [mid2]}}
  - {name: MBFT low only, base: MBFT, model: {branches: [low]}}
  - {name: MBFT without fusion attention, base: MBFT, model: {fusion_attention: false}}
  - {name: MBFT without branch losses, base: MBFT, model: {branch_losses: false}}
seeds: [2024]
# The paper has no validation set: all training trials train, and the last epoch is tested.
training: {recipe: paper, validation: 0}
