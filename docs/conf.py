"""Settings of the documentation site. Its source directory is the repository's root."""

project = html_title = "xenophone"
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**", "egs/*/README.md", "egs/*/RESULTS.md"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4
suppress_warnings = ["myst.header"]  # RESULTS.md files skip heading levels
