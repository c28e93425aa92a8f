"""What an experiment is made of, and the protocols that its parts implement."""
