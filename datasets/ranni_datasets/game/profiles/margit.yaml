npc_id: 213000 # the target's NpcId, by which live play knows him

# Model-labelled, from the row labels of the game's attack parameters and from the recordings.
move_names:
  2000020: Standing
  2002000: Walk
  2002002: Strafe A
  2002003: Strafe B
  2002100: Run
  2003000: Staff opener A
  2003001: Staff A, second swing
  2003003: Dagger slash
  2003004: Held wind-up
  2003005: Staff follow-up A
  2003006: Staff opener B
  2003007: Staff follow-up B
  2003008: Thrust slam
  2003009: Slash, leap back, throw
  2003010: Flank answer A
  2003011: Closing staff strike
  2003012: Finishing slam A
  2003013: Flank answer B
  2003014: Two dagger slashes
  2003015: Finishing slam B
  2003016: Closing follow-up
  2003017: Dagger throws
  2003018: Long follow-up A
  2003020: Wind-up release
  2003021: Delayed heavy slam
  2003022: Long follow-up B
  2003024: Tail swipe
  2003025: Swing and leap back
  2003026: Phase change
  2003027: Hammer jump
  2003029: Jumping stab
  2003030: Sword slash
  2003031: Guard-break follow-up
  2003032: Sword thrust
  2003033: Sword, then staff
  2003034: Sword and staff spin
  2003038: Dagger punish
  2003039: Double dagger punish
  2005000: Turn A
  2005001: Turn B
  2006002: Side step A
  2006003: Side step B
  2009000: Flinch

# Seconds into each attack at which a human expert's roll appears: the mean onsets measured by
# https://github.com/dhmnr/ProjectRanni (commit 1210e43), at 9 steps a second.
expert_roll_s:
  2003000: [1.1141]
  2003001: [1.5238]
  2003003: [0.6111]
  2003005: [1.0]
  2003006: [1.3206]
  2003007: [1.3203]
  2003008: [1.4242]
  2003009: [0.7265, 2.3675]
  2003011: [0.6988]
  2003012: [1.6784]
  2003014: [0.7778]
  2003015: [1.7037]
  2003016: [0.7963]
  2003017: [0.7698]
  2003021: [2.6778]
  2003022: [0.9877, 2.5062]
  2003024: [0.8803]
  2003025: [0.8492]
  2003029: [1.6561]
  2003039: [0.8333]

# dhmnr/ProjectRanni's demos store an index in place of the animation: these, counted from 1.
demo_vocabulary:
  [41000, 41001, 41002, 1000701, 2000020, 2002000, 2002002, 2002003, 2002100, 2003000, 2003001,
  2003003, 2003004, 2003005, 2003006, 2003007, 2003008, 2003009, 2003011, 2003012, 2003014,
  2003015, 2003016, 2003017, 2003018, 2003020, 2003021, 2003022, 2003024, 2003025, 2003026,
  2003029, 2003038, 2003039, 2005001, 2005002, 2005003, 2006002, 2006003, 2009000, 2009500,
  10020100]

# Global X and Y, simplified from the walk round the edge that dhmnr/ProjectRanni recorded.
boundary:
  corners:
    [[17.9, -26.6], [9.2, -31.1], [-36.2, -30.5], [-33.6, -25.6], [-34.7, -16.7], [-31.7, -14.5],
    [-29.0, -7.9], [-2.6, -3.5], [10.2, -7.0], [18.4, -6.5], [18.9, -11.2], [18.2, -13.9]]

entrance:
  gate: [19.958, -11.991, -7.052]
  hero_start: [18.5, -11.8]
  boss_start: [-18.5, -16.9] # Only its distance from the hero was recorded.

phase2_hp_frac: 0.65 # as in his battle script
