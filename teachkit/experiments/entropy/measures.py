from teachkit.experiments.papers.measures import summary  # noqa: F401
