"""The usual serving stack: KServe's ModelServer, Feast, pandas and eager PyTorch."""
