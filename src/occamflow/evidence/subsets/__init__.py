"""The evidence of a model that averages over all subsets of its terms."""
