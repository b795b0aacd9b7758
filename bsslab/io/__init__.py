"""Files in and out. A format's library is imported only when a file needs it."""

from bsslab.io.data import AmbiguousFile, Data, ReadError
from bsslab.io.reading import read
from bsslab.io.writing import output_paths, write

__all__ = ["AmbiguousFile", "Data", "ReadError", "output_paths", "read", "write"]
