"""Many small integrals at once, each by a randomly shifted lattice laid over its peaks."""
