"""Metrics, their standard errors, and plots of predictions."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["plots"])[0]  # for `xp.plots`
