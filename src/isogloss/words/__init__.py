"""The words of a recording, with their times, from Whisper."""
