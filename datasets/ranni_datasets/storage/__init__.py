"""The data folder: files named by their hash, manifests, shards and garbage collection."""
