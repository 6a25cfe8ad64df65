"""Settings for Sphinx, which builds the manual as a site: `make docs`."""

project = "xp"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "xp", False
myst_heading_anchors = 3
autodoc_member_order, autodoc_typehints = "groupwise", "none"  # the docstrings give the types
autodoc_inherit_docstrings = False  # or scikit-learn's would appear, with their cross-references
_OF_SCIKIT_LEARN = [f"set_{each}_request" for each in ("fit", "predict", "transform", "score")]
autodoc_default_options = {"exclude-members": ",".join(_OF_SCIKIT_LEARN)}
