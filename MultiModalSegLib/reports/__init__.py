"""Pictures, tables and pages, as HTML, PDF and LaTeX."""
