"""What the readers of every language share."""
