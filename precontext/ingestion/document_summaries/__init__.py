"""Map-reduce summaries of documents: parts, then groups of parts, then the whole."""
