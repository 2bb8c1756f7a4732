"""The vocabulary that every other room shares. Values only: nothing here does I/O."""
