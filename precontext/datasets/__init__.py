"""Reading tables, and their profiles, charts and queries. No queue, no storage."""
