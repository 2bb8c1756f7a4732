"""The model routes, one file for each dialect."""
