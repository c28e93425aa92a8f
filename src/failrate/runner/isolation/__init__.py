"""Worker processes that run the user's code, and the warden that starts and ends them."""
