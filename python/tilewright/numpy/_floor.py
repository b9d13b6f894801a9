"""Refuses an old NumPy. It is imported first, since the other modules would fail obscurely."""

import numpy as np

if np.lib.NumpyVersion(np.__version__) < "2.1.0":
    raise ImportError(
        f"tilewright.numpy needs NumPy 2.1 or later, but found {np.__version__}: "
        "pip install 'numpy>=2.1'"
    )
