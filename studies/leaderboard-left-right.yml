# MOABB's leaderboard, left against right hand: ten datasets, by ROC AUC
# For a copy to edit: mieeg-bench list leaderboard-left-right > mine.yml
datasets: # keep those that you want: each is downloaded on first use
  - BNCI2014_001
  - BNCI2014_004
  - Cho2017
  - GrosseWentrup2009
  - Lee2019_MI
  - PhysionetMI
  - Schirrmeister2017
  - Shin2017A # asks you to accept its licence
  - Weibo2014
  - Zhou2016
evaluation: {name: WithinSession, folds: 5, split: shuffled}
trials:
  classes: [left_hand, right_hand]
  band: [8, 32]
  filter: iir
  sfreq: null # each dataset's own
pipelines: # add your network
  - TangentSpace
  - EEGNet
