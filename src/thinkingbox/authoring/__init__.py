"""The project that `tb init` writes."""
