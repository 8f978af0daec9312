"""The `datasets` command."""

from ranni_datasets.commands import command_group

app = command_group("Query, version, check, view and share datasets.")
