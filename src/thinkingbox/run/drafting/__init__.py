"""Having a model propose tasks, and running each to see whether it can be kept."""
