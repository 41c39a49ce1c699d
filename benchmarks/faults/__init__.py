"""A mix of writes and reads under faults, checked against a model of the accepted writes."""
