"""Sphinx's settings for the manual."""

import re

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.inspect import signature, stringify_signature

import tailwright

project = "Tailwright"
release = tailwright.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "literal"

myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_output_stderr = "warn"

add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"
napoleon_use_ivar = True
napoleon_use_rtype = False
# These pairs of pages would share a file on macOS and Windows.
autosummary_filename_map = {"tailwright.Fit": "Fit-class", "tailwright.Residuals": "Residuals-class"}

html_theme = "furo"
html_title = "Tailwright"
html_static_path = ["_static"]
html_css_files = ["outputs.css"]
html_show_copyright = False
html_copy_source = False


def drop_printed_output(app: Sphinx, page: nodes.document) -> None:
    """Progress bars are printed, so the guides display their results instead."""
    for block in list(page.findall(nodes.literal_block)):
        if "stream" in block["classes"]:
            block.parent.remove(block)


def escape_bars(app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """In a docstring, |x| is an absolute value, which reStructuredText would take for a substitution."""
    lines[:] = [re.sub(r"(`[^`]*`)|\|(?=\w)", lambda match: match[1] or r"\|", line) for line in lines]


def model_signature(app: Sphinx, kind: str, name: str, member: type, *_: object) -> tuple[str, None] | None:
    """Sphinx would show the signature of `Model.__new__`, which takes anything."""
    if kind != "class" or not issubclass(member, tailwright.Model):
        return None
    return stringify_signature(signature(member.__init__, bound_method=True), show_annotation=False), None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-signature", model_signature)
    app.connect("autodoc-process-docstring", escape_bars)
    app.connect("doctree-read", drop_printed_output)
