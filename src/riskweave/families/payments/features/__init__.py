"""The features of payments and sessions."""
