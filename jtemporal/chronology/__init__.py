"""What dates and known links establish, and what the model adds: bounds, estimates and ranks."""
