name: Decoder
paradigms:
  - LeftRightImagery
  - MotorImagery
citations:
  - https://doi.org/10.1109/TKDE.2021.3100353

pipeline:
  - name: Decoder
    from: bci2dml
    # The paradigm has filtered and cropped.
    parameters: {l_freq: null, h_freq: null, tmin: null, tmax: null}
