# MOABB's own settings, as on its leaderboard: 8-32 Hz and each dataset's whole trial.
LeftRightImagery: {}
MotorImagery: {}
