# The hero, whichever boss is fought. Id ranges are inclusive. The times are the game's frame
# data at 30 frames a second; a twin starts from them and then fits its own.
hero:
  run_anim_id: 10020100
  roll_anim_ids: [[27100, 27999]] # 27000 is the backstep, which has no i-frames
  press_to_roll_s: 0.33 # until the roll is read; measured in the random-policy episodes
  roll_s: 0.7
  iframes_s: 0.433
  staggers:
    small: { anim_ids: [[5100, 5199]], lock_s: 0.333 }
    middle: { anim_ids: [[5200, 5299]], lock_s: 0.833 }
    large: { anim_ids: [[5300, 5399]], lock_s: 1.167 }
    # Includes getting up. No frame data was found, so the time is read off recordings.
    knockdown: { anim_ids: [[5400, 5799], [4260, 4279]], lock_s: 1.2 }

# Published frame data, for a light weapon and a medium load. The spatial twin starts from these,
# and replaces each that its recordings measure. A critical's times are guesses.
hero_actions:
  roll:
    { anim_ids: [[27100, 27999]], length_s: 0.73, roll_s: 0.7, attack_s: 0.67, iframes_s: 0.433,
    travel: 3.65, stamina: 12, rest_s: 1 }
  backstep:
    { anim_ids: [[27000, 27099]], length_s: 0.7, roll_s: 0.7, attack_s: 0.5, travel: 2,
    stamina: 8, rest_s: 0.7 }
  attack:
    { anim_ids: [[30000, 31699], [31800, 39999]], length_s: 1.1, roll_s: 0.87, attack_s: 0.63,
    effect_s: 0.47, travel: 1, stamina: 12, rest_s: 0.87 }
  critical:
    { anim_ids: [[31700, 31799]], length_s: 3, roll_s: 3, attack_s: 3, iframes_s: 3, effect_s: 1 }
  flask: { anim_ids: [[50000, 50999]], length_s: 1.8, roll_s: 1.8, attack_s: 1.8, effect_s: 1.033 }

# What dodge-only recordings cannot show, as the range that training draws from. Speeds are in
# units a second. Rolls and stamina follow published frame data; attacks are guesses for a light
# weapon. A twin replaces each with a measurement once a dataset holds enough of it.
abilities:
  run_speed: [3.6, 4.4]
  sprint_speed: [5.3, 6.2]
  roll_distance: [3.65, 4.34]
  roll_stamina: [10, 14]
  stamina_per_s: [40, 50]
  stamina_pause_s: [0.8, 1.1]
  attack_stamina: [12, 22]
  attack_windup_s: [0.35, 0.55]
  attack_s: [0.75, 1.05]
  attack_reach: [2.4, 3.2]
  attack_damage: [220, 340]
  strike_range_margin: [0, 0.5] # beyond the furthest hit that was recorded
  phase2_damage_factor: [1.0, 1.0] # Margit's second phase changes no attack's power

characters:
  recorded: { hp: 2100, stamina: 170 }
  # The Wretch with its club, against Margit: computed from the game's parameters.
  level1:
    hp: 414
    stamina: 96
    attack_damage: [49, 49]
    damage_taken_factor: [1.23, 1.83]
  # The Vagabond with its longsword and armour, likewise.
  vagabond:
    hp: 522
    stamina: 97
    attack_damage: [60, 60]
    damage_taken_factor: [0.95, 1.55]

# When a blow lands, the boss's id may read as one of these while his move goes on underneath.
# Only the last six digits count. Margit's 2009000 and 2009500 were seen; the rest is inferred.
flinch_anim_ids: [[9000, 9999]]

backstep_anim_ids: [[27000, 27099]] # A backstep ends a pause in live play.

menu_keys:
  quit: [ESC, UP_ARROW, E, Z, E, LEFT_ARROW, E]
  load: [ENTER, ENTER, ENTER]

# The bindings that dhmnr/ProjectRanni records with, used when an import names no keybinds file.
keybinds:
  W: move_forward
  S: move_back
  A: move_left
  D: move_right
  LEFT_SHIFT: dodge_roll/dash
  BUTTON5: dodge_roll/dash
  SPACE: jump
  C: crouch/standup
  B: lock_on
  P: attack
  LEFT: attack
  L: strong_attack
  F: skill
  R: use_item
  E: event_action
