"""The perception network of FMS-LLM. NaN in any input means absent, and is masked."""
