"""What Azure holds."""
