"""From a source to its artifacts. No queue, no SQL."""
