"""Maps, groups and rankings from a table of objects or from their dissimilarities."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, so that `proxmap --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
