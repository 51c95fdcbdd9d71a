"""What should be done about a finding: typed actions, and their spelling. All of it is pure."""
