"""Whether Azure may be changed, and how that is undone."""
