"""Mixture models: the sum over allocations of rows to components, and each row's membership."""
