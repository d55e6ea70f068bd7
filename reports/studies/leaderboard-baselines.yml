# The protocol of MOABB's leaderboard: four baselines, also without the first second after the cue
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: WithinSession, folds: 5, split: shuffled}
# MOABB cuts 0–3 s with both ends, which are 481 samples.
trials: {band: [8, 32], filter: iir, tmax: 3.00625, sfreq: 160}
pipelines: [TangentSpace, CSP, EEGNet, Best]
sweep:
  trials.tmin: [0, 1]
