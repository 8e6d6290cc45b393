"""What held-out trials showed: its figures, its methods paragraph and the report."""
