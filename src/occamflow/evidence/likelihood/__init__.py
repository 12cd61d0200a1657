"""The likelihood of a model, with whatever can be integrated exactly taken out."""
