"""What every layer builds on: components, data, errors, files and the step's context."""

import lazy_loader

# The names that most modules need are listed in `__init__.pyi`, and imported when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
