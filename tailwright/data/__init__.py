"""From files to tidy frames."""
