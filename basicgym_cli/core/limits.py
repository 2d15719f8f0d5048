"""Stated limits, all above real use. docs/config.md lists them."""

CONFIG_BYTES = 4 << 20
CONFIG_VALUES = 1_200_000  # after aliases are expanded
CONFIG_DEPTH = 50
EPISODES = 2_000_000_000  # the noise counter has 32 bits for the episode
HORIZON = 10_000_000
DIMENSIONS = 4096
ACTIONS = 10_000
TARGETS = 100
MEMBERS = 200  # of a mixture
COLUMNS = 50_000
EPISODE_BYTES = 2 << 30  # an episode is held in memory whole
TRACK_CELLS = 10_000
TRACK_BYTES = 1 << 20
GRAPH_HORIZON = 1_000_000
TABLE_TRANSITIONS = 20_000_000  # those that are possible
ARRAY_NUMBERS = 2_000_000_000  # in one array of a user's file
SWEEP_DATASETS = 10_000
WORKERS = 1024

# Where an episode of an env with no time limit is taken to be endless.
ENDLESS_STEPS = 100_000
ENDLESS_BYTES = 512 << 20
