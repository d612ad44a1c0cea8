"""The calls that join the parts, which the package exports."""
