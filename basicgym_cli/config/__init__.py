"""From YAML or a dict to validated configs."""
