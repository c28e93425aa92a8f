"""Plain HTTP: requests, proxies, retries and error replies. What is about models is in `llm`."""
