"""Running experiments: jobs, a cache of finished work, and stored results."""
