"""The features of posts, accounts and groups."""
