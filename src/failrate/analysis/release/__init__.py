"""What a release decision needs beyond one success rate."""
