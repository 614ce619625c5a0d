"""A corpus's recordings made ready for work: checked, extracted through the cache, and unique."""
