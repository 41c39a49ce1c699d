"""Models: a protocol each, and its implementations."""
