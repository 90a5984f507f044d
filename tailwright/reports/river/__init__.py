"""The river model in words and figures."""
