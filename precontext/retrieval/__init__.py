"""The vector leg, the BM25 leg and their fusion."""
