"""The words and figures of a comparison of two sources."""
