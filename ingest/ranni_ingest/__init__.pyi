from .importer import import_files as import_files
