"""DuckDB over revisions: queries, the prompt, derived tables and export."""
