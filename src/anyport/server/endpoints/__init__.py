"""The model routes, one file for each dialect, and `status` for the routes that they share."""
