"""The stored format: columns, digest, files, manifest and publishing."""
