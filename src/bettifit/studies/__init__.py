"""The jobs that users ask for: their settings, their course and their results."""
