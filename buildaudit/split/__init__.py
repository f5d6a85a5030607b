"""`split`: strips copies of binaries, verifies them, and only then replaces the originals."""
