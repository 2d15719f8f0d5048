"""From a config to tasks, and from their receipts to manifests."""
