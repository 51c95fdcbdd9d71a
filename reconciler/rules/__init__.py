"""What is a finding. All of it is pure."""
