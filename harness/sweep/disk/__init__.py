"""Reads real folders into the crash model's images, and writes images back into real folders."""
