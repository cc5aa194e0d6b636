from teachkit.experiments.papers.zoo import *  # noqa: F403
