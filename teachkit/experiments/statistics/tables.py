from teachkit.experiments.tables import *  # noqa: F403
