"""Helpers for regression tests on video. The pytest fixtures load by themselves."""

import lazy_loader

# Each export in the stub beside this file is imported on its first use, which keeps start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
