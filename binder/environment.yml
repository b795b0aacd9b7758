# repo2docker would pick an older Python. postBuild installs the rest, as constraints.txt pins it.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
