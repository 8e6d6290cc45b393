name: CSP+LDA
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
  - name: CSP
    from: pyriemann.spatialfilters
    parameters: {nfilter: 6}
  - name: LinearDiscriminantAnalysis
    from: sklearn.discriminant_analysis
