"""Summaries and memory facts that a language model writes, and the checks on them."""
