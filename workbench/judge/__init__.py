"""From evidence to a verdict. Nothing here reads anything but evidence."""
