"""Whatever answers a request: an HTTP server, the built-in model or a CLI agent."""
