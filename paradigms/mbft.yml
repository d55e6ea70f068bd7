# The MI-MBFT paper's trials: 4 s at 1–40 Hz, Hamming-window FIR
ImageryTrials: &trials
  fmin: 1
  fmax: 40
  filter: fir
  tmax: 4
  resample: 250
RegionMVMD: *trials
PhaseLocking: *trials
