from live_support import patient as patient
