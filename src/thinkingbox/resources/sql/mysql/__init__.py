"""Worlds on MySQL and MariaDB."""
