"""The three version numbers."""

VERSION = "0.2.0"
# Raise when the files change so that an older reader would misread them.
FORMAT_VERSION = 2
# Raise when any config generates other rows or true values than before.
DATA_VERSION = 2
# The data versions in which built-in envs and policies gave the rows that they give now.
BUILT_IN_DATA_VERSIONS = (1, 2)
