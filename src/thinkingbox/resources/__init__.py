"""What each trial gets a private instance of."""
