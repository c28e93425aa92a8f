"""Talk to model servers, and to any other HTTP service under test."""
