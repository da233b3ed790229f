"""Member services of a health plan, which rework a household's claims."""
