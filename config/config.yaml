# The seed of every study that names none.
seed: 0

# Each is run into results/<name of its file>/.
studies:
  - config/studies/blind_test.yaml

# Each is drawn as results/figures/<name>.png and .pdf.
figures:
  gull_fig6:
    study: blind_test
    kind: fit
    curves: ["polynomial[M=4]", "polynomial[M=5]", "polynomial[M=8]"]
    residuals: ["polynomial[M=8]", "polynomial[M=9]", "polynomial[M=10]"]
  gull_fig7:
    study: blind_test
    kind: misfit
  gull_fig8:
    study: blind_test
    kind: probability
