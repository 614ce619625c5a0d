"""Tell which dialect or accent is spoken in a recording.

The names in `__init__.pyi` load on first use, so that importing the package stays quick.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
