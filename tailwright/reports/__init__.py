"""The page, tables, number formats and figure style. Given content, it knows no result class."""
