"""Storing journals of either protocol. The code is beside Siphon's recorder, which calls it."""

from ranni_ingest.siphon.recovery import recover as recover
from ranni_ingest.siphon.recovery import store_journal as store_journal
