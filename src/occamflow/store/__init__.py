"""Results as xarray objects and NetCDF files."""
