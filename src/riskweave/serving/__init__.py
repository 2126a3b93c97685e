"""The scoring service over HTTP and gRPC, in KServe's protocols."""
