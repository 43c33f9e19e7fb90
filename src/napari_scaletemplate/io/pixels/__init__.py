"""Image formats, a module each, over their usual libraries."""
