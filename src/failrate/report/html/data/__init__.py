"""What an HTML page shows beyond the summary: its grid, its plots and a sample of trials."""
