"""A private folder for each trial, graded as the table `@files`."""
