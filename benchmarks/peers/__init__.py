"""Other libraries on the same job. They run in a virtual environment of their own."""
