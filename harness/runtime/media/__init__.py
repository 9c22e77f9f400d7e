"""What video and audio files really hold. It knows nothing of scenarios."""
