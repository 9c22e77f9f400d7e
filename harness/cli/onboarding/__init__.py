"""What a newcomer meets first: a proposed scenario, and what works on this machine."""
