"""Self-contained pages. The figures are markup; only the grid and the trials need scripts."""
