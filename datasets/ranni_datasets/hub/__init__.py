"""Reading a Hugging Face Hub repository, and merging it into the store."""
