# The stand-in's invented boss. This is only what a player could measure: the id that `ingest doctor`
# prints, a walk round the wall, and the positions at the gate.
npc_id: 990100

boundary:
  corners:
    [[104.0, 40.9], [113.5, 46.3], [118.6, 57.0], [114.7, 68.7], [104.9, 75.6], [95.1, 75.6],
    [85.3, 68.7], [81.4, 57.0], [86.5, 46.3], [96.0, 40.9]]

entrance:
  gate: [100.0, 39.0, 31.0]
  hero_start: [100.0, 41.5]
  boss_start: [102.0, 66.0]
