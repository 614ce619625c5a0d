"""How every hot loop is compiled."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import cast

import numba

from isogloss.runtime.cache import cache_folder

# Sums may be reordered so that they vectorise, but infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    try:
        compiled.enable_caching()  # beside the source, or else in the home folder
    except RuntimeError:  # both are read-only, as in many containers
        with suppress(OSError, RuntimeError), ExitStack() as stack:
            stack.callback(setattr, numba.config, "CACHE_DIR", numba.config.CACHE_DIR)
            numba.config.CACHE_DIR = str(cache_folder("compiled"))
            compiled.enable_caching()
    return cast(Callable[P, R], compiled)
