"""Token counts, sentences and search terms. Pure."""
