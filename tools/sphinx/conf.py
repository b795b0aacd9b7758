"""Sphinx's settings. tools/build_site.py gathers the pages."""

import re

from bsslab import __version__

project, release, html_title = "bsslab", __version__, "bsslab"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
html_theme, html_show_copyright, html_copy_source = "furo", False, False
html_static_path, html_css_files = ["."], ["site.css"]
exclude_patterns = ["conf.py", "__pycache__"]

nb_execution_mode, nb_merge_streams = "off", True
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
myst_dmath_double_inline, smartquotes = True, False
default_role, autodoc_member_order, autodoc_typehints = "code", "bysource", "none"


def setup(app):
    app.connect("autodoc-process-docstring", sections_as_lists)


def sections_as_lists(app, kind, name, value, options, lines):
    """The docstrings have NumPy's headings, over lines of the form `name : meaning`."""
    text = re.sub(r"(?m)^(\w+)\n-{3,}$", r".. rubric:: \1\n", "\n".join(lines))
    text = re.sub(r"(?m)^([*\w][*\w, ]*) : ", "\n`\\1`\n    ", text)
    lines[:] = text.replace("|", r"\|").split("\n")
