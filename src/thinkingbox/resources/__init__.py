"""What each trial gets a private instance of. A new kind is written with the names in `thinkingbox.resources.base`."""
