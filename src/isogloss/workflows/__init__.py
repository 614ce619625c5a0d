"""What each command does, and the model with its file."""
