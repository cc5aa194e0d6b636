"""Each source's experiments and claims, in a file named for its first author."""
