"""Run one with `python -m benchmarks.NAME --data FOLDER`. See docs/benchmarks.md."""

import os

# Set before NumPy loads, so that every contender gets one thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
