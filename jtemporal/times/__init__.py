"""Time expressions: from their words to a TIMEX3 value, and from that to a stretch of the calendar."""
