from .importer import import_files as import_files
from .recovery import recover as recover
from .siphon.doctor import doctor as doctor
from .siphon.record import record as record
from .siphon.record import trace as trace
from .siphon.settings import Setup as Setup
