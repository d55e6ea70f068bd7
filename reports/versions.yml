{mieeg-bench: 0.2.0, moabb: 1.7.2, mne: 1.13.2, numpy: 2.4.6, scipy: 1.17.1, numba: 0.68.1,
  scikit-learn: 1.9.1, pyriemann: '0.12', torch: 2.16.0, braindecode: 1.8.1, skorch: 1.4.0,
  spd-learn: 0.2.1}
