"""From stored pieces to a prompt that fits its budget."""
