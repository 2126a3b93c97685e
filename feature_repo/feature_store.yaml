# Riskweave's own Feast repository, for the feast command:
#   export RISKWEAVE_HOME=/absolute/path/to/.riskweave
#   feast --chdir feature_repo apply
# With RISKWEAVE_REDIS_URL set, make online_store {type: redis, connection_string: "HOST:PORT"}.
project: riskweave
provider: local
registry: ${RISKWEAVE_HOME}/feast/registry.db
offline_store:
  type: duckdb
online_store:
  type: sqlite
  path: ${RISKWEAVE_HOME}/feast/online.db
entity_key_serialization_version: 3
