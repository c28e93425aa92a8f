"""The HTTP client: requests, proxies, retries and error replies, for models and services alike."""
