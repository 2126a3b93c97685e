"""Social manipulation: risky posts, accounts and coordinated groups."""
