"""Where events go: stdout, a webhook and MQTT."""
