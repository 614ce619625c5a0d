"""Fine-tuning a Whisper encoder on a labelled corpus. Only `tuner` imports PyTorch."""
