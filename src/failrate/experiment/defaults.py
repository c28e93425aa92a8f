"""What holds where neither a spec nor a flag says otherwise."""

DEFAULT_TRIALS = 10
DEFAULT_TIMEOUT = 300
DEFAULT_CONCURRENCY = 8
DEFAULT_MAX_INVALID = 0.10
DEFAULT_CURRENCY = "USD"
