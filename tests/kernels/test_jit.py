"""Compiling, and loading what was compiled."""

import os
import subprocess
import sys

SCRIPT = """
import gc, sys
import numpy as np
from driftrec.kernels.rows import SortedRows

rows = SortedRows(np.zeros(2, np.int64), np.zeros(0, np.int32))
rows.insert(np.zeros(2, np.int32), np.array([7, 3], np.int32))  # its kernel allocates
print(rows.row(0), gc.isenabled(), "numba.np.linalg" in sys.modules)
"""


def test_a_cached_kernel_runs_without_the_compiler(tmp_path):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True, "check": True}
    first, second = (
        subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, **options)
        for _ in range(2)
    )
    assert (first.stdout, first.stderr.count("Compiling")) == ("[3 7] True True\n", 1)
    assert (second.stdout, second.stderr) == ("[3 7] True False\n", "")
