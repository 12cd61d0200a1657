"""What a model is: formulas, distributions, priors and basis terms. No I/O."""
