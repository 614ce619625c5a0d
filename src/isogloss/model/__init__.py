"""The `Model` that users hold, its file, and identifying with it."""
