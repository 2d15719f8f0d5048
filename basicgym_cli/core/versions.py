"""The three version numbers."""

VERSION = "0.1.0"
# Raise when the files change so that an older reader would misread them.
FORMAT_VERSION = 1
# Raise when any config generates other rows or true values than before.
DATA_VERSION = 1
