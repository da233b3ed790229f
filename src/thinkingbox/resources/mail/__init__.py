"""A private SMTP listener for each trial, graded as the table `@mail`. It relays nothing."""
