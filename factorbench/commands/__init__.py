"""The commands that check and run experiments."""
