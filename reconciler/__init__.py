"""Keeps Azure role assignments and Terraform in agreement."""

from reconciler import _former_names

__version__ = "0.1.0"

_former_names.install()
