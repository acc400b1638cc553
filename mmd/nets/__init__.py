"""The torch modules that model families are built from."""
