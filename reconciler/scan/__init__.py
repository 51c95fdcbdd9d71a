"""What happens in one scan, and when."""
