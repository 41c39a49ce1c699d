"""The inspector: a page that shows what went into a prompt, and the reads that only it needs."""
