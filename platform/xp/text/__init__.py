"""Tokens, n-grams, word vectors and sentence encoders."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["bags"])[0]  # for `xp.bags`
