name: TS+LR
paradigms:
  - LeftRightImagery
  - MotorImagery

pipeline:
  - name: BandpassWindow
    from: bci2dml
    # The paradigm filters, crops and resamples, as contexts.yml tells it to.
    parameters: {l_freq: null, h_freq: null, tmin: null, tmax: null, sfreq: 128}
  - name: Covariances
    from: pyriemann.estimation
    parameters: {estimator: oas}
  - name: TangentSpace
    from: pyriemann.tangentspace
  - name: LogisticRegression
    from: sklearn.linear_model
