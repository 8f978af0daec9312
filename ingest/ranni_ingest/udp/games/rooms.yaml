# The bundled game. Only its chest pays.
reset_keys:
  - {key: r, hold_ms: 70}
changes: {chests: 1}
