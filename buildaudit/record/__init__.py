"""Building the recorder, whose source is in c/, and loading it into a command."""
