"""What Terraform holds."""
