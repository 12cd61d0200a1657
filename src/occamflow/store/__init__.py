"""Writes results to NetCDF and CSV files, and reads them back."""
