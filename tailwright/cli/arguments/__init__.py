"""Each command's options, apart from the work, so that parsing imports nothing heavy."""
