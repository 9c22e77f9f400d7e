"""The probe on a running app: one look, or a watch that keeps a journal."""
