"""Results as tables, plots, pages, and files for other programs."""
