"""Sharing datasets through the Hugging Face Hub."""
