# conda env create -f environment.yml && conda activate fault-workbench
name: fault-workbench
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.16
  - pip
  - pip:
      - -e .
