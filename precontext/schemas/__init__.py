"""Models and errors. No I/O."""
