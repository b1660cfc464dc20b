"""The live page, its JSON API, and the endpoints for Prometheus and health checks."""
