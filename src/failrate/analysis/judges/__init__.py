"""How steady a judge is, and how well it agrees with labels."""
