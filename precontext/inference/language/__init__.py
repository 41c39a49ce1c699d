"""Language and embedding models behind an OpenAI-compatible server."""
