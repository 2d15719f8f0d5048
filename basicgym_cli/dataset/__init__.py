"""The stored format: columns, digest, files and manifest."""
