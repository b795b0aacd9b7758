# PyPI's torch for Linux brings gigabytes of CUDA, so it comes from here, with the NumPy it needs.
# Both match constraints.txt, at whose versions postBuild installs the rest.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - numpy=2.4.6
  - pytorch-cpu=2.13.0
