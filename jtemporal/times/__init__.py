"""The one grammar of times: from words to a reading, to a TIMEX3 value, to a stretch of the calendar."""
