"""Evidences and posteriors of models: exact, by quadrature or by sampling. No I/O."""
