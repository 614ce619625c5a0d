"""The checks on a corpus for whatever would make its figures misleading."""
