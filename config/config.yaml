# Keys for rules of your own may be added; see docs/extending.md.

# The seed of every study that names none.
seed: 0

# The entropic prior's reference, for every study that names none. A study declines it with
# `reference: none`.
# reference: flat

# Each is run into results/<name of its file>/. Each of the papers' figures and claims is made
# if its studies are listed; see docs/papers.md.
studies:
  - config/studies/decay_rate.yaml
  - config/studies/decay_watch.yaml
  - config/studies/lighthouse.yaml
  - config/studies/gaussian.yaml
  - config/studies/prior_range.yaml
  - config/studies/blind_test.yaml
  - config/studies/spike.yaml
  - config/studies/spike_share.yaml
  - config/studies/lottery.yaml
  - config/studies/lottery_jaynes.yaml
  - config/studies/lottery_references.yaml
  - config/studies/three_stages.yaml
  - config/studies/order_recovery.yaml
  - config/studies/references.yaml
  - config/studies/lens.yaml
  - config/studies/dark_energy.yaml

# Figures of your own, each drawn as results/figures/<name>.png and .pdf.
# figures:
#   too_few_terms:
#     study: blind_test
#     kind: fit
#     curves: ["polynomial[M=2]", "polynomial[M=3]"]
#     residuals: ["polynomial[M=7]"]
#     caption: A line and a parabola miss the curve.
