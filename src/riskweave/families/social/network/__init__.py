"""The hierarchical network: a module for posts, one for users and one for groups, trained as one."""
