"""Inspects video and audio files by decoding them. This package does not depend on scenarios."""
