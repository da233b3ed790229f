"""The options that several commands share, and what their values select."""
