"""What a configured build leaves on record: compile databases and generated build files."""
