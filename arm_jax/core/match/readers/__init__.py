"""From users' and providers' files to raw tracking and events."""
