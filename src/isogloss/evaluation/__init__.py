"""Measuring models, and other systems' scores, on held-out speakers."""
