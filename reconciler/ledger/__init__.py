"""What has been found and done over time."""
