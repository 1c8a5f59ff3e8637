"""The stored form of a model, which every later release must read. docs/model-files.md describes each field."""
