"""A namespace's sources, to a file and back."""
