"""Every public method, through every interface that has it."""
