"""An adapter for each peer. Only these import it."""
