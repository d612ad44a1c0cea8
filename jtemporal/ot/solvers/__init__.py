"""The public solvers. Each file checks the options, takes the defaults, and documents its objective."""
