"""Schemas and seed data, in the forms that people have them."""
