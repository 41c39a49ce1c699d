"""The methods of `Precontext`, by subject."""
