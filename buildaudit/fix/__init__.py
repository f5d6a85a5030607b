"""`check --fix`: chooses edits that work, and makes them."""
