# moabb.benchmark hands over arrays with no sampling rate, so every dataset is
# resampled to the rate that the pipelines state as sfreq. Change both or neither.
# The band and the window (in seconds from the cue) are set here and only here.
LeftRightImagery: &protocol
  fmin: 8
  fmax: 30
  tmin: 1
  tmax: 2
  resample: 128

MotorImagery: *protocol
