"""Training that is handed a loss and batches, and knows no model."""
