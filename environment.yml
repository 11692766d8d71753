# conda env create -f environment.yml && conda activate fault-workbench
name: fault-workbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - -e .
