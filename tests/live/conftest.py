from live_support import patient as patient
from live_support import virtual_time as virtual_time
