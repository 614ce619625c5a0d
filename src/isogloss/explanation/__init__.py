"""What separates the dialects of a corpus, and what decided one recording."""
