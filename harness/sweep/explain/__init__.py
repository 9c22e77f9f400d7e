"""From failed states to findings: shrink, group, and name the cause."""
