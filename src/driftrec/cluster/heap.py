"""Lets a worker's allocator reuse the memory of short-lived arrays, as other processes' does.

Dask starts workers with MALLOC_TRIM_THRESHOLD_=65536. glibc then maps and unmaps every array of
128 kB or more, and the page faults make a fit take half as long again.
"""

import ctypes
import os
import platform
from functools import cache

_DASKS_DEFAULT = "65536"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_REUSED = 32 << 20  # where glibc's own adjustment ends


@cache
def reuse_memory() -> None:
    """Call it on a worker. A threshold that someone has chosen for the cluster stays as it is."""
    is_default = os.environ.get("MALLOC_TRIM_THRESHOLD_") == _DASKS_DEFAULT
    if is_default and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
