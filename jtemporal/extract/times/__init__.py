"""Time expressions, and which events they date."""
