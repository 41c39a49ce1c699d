"""The embedded stack: PostgreSQL, Valkey and workers under one supervisor."""
