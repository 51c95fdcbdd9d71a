"""What a plan will run into, and what a log ran into."""
