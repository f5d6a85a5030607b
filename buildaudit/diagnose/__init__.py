"""From a profile to what limits each kernel and the program."""
