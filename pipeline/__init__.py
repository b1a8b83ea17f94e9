"""Video frames through OpenCL kernels. Only the picture changes."""

import logging

import lazy_loader

__version__ = "0.1.0"
# Each export in the stub beside this file is imported on its first use, which keeps start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

logging.getLogger(__name__).addHandler(logging.NullHandler())
