name: CSP+LDA
paradigms:
  - LeftRightImagery
  - MotorImagery

pipeline:
  - name: Covariances
    from: pyriemann.estimation
    parameters: {estimator: oas}
  - name: CSP
    from: pyriemann.spatialfilters
    parameters: {nfilter: 6}
  - name: LinearDiscriminantAnalysis
    from: sklearn.discriminant_analysis
