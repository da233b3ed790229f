"""The bundled `cloud_drive` server, at upstream's import path."""
