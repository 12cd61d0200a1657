# conda env create -f environment.yml, from this folder. A test holds it to pyproject.toml.
name: occamflow
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - beautifulsoup4>=4.13
  - h5py>=3.12
  - jinja2>=3.1
  - matplotlib-base>=3.10
  - netcdf4>=1.7.4
  - numpy>=2.2
  - openpyxl>=3.1
  - packaging>=24.1
  - pandas>=3.1
  - psutil>=5.9
  - pydantic>=2.11
  - pygments>=2.18
  - pyyaml>=6
  - scipy>=1.15
  - threadpoolctl>=3.5
  - xarray>=2025.11
  - pip
  - pip:
      - rocrate>=0.15.0
      - snakemake>=9.20,<10
      - --editable .
