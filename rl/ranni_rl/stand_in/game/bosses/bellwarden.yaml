# The Bellwarden is in no game. It is here to show whether a method works on a boss unlike Margit.
# It is wide and turns slowly, so it is safest on a flank, until it stamps. Its swings are held for
# long, its chimes fly slowly, and it charges across a walled, round hall that is entered from -Y.
source: invented

name: Bellwarden
npc_id: 990100
npc_param_id: 99010000
hp: 3600
defence: 110
attack_factor: 1.4
radius: 1.6
turn_deg_s: 55
idle_anim_id: 4000000
walk: { anim_id: 4002000, speed: 1.2 }
run: { anim_id: 4002100, speed: 3 }
stance: { maximum: 110, recovers_after_s: 8.5, broken_s: 4, broken_anim_id: 4008700 }
flinch: { anim_ids: [4009000], length_s: 0.6, chance: 0.4 }
second_phase:
  below_hp_share: 0.5
  opens_with: [{ move: great_toll }]

arena:
  outline: [[104, 40], [114, 46], [119, 57], [115, 69], [105, 76], [95, 76], [85, 69], [81, 57], [86, 46], [96, 40]]
  edge: wall
  ledge: 0.2
  height: 31
  gate: [100, 39]
  hero_start: [100, 41.5]
  boss_start: [102, 66]
  gate_right_of_camera_deg: -80

openers:
  - { counter_above: 6, move: rest }
  - { cone_deg: 100, within: 5.5, weights: { sweep: 40, overhead: 35, shove: 25, great_toll: 30 } }
  - { cone_deg: 100, within: 11, weights: { charge: 40, overhead: 30, chimes: 30, chime_fan: 40 } }
  - { cone_deg: 100, weights: { chimes: 50, charge: 40, chime_fan: 50 } }
  - { cone_deg: 250, within: 4.5, weights: { stamp: 35, backhand: 45, pivot: 20 } }
  - { within: 4.5, weights: { kick: 50, stamp: 25, pivot: 25 } }
  - { move: pivot }

on_flask:
  - { beyond: 5, cone_deg: 140, weights: { charge: 50, chimes: 50 } }

moves:
  sweep:
    anim_id: 4003000
    length_s: 3.3
    cooldown_s: 7
    cooldown_weight: 5
    strikes: [{ at_s: 1.5, active_s: 0.2, power: 170, stagger: large, range: 5, arc_deg: 170 }]
    follow_ups:
      - { at_s: 2.1, cone_deg: 200, within: 5.5, chance: 0.5, move: return_sweep }
  return_sweep:
    anim_id: 4003001
    length_s: 3
    strikes: [{ at_s: 0.95, active_s: 0.2, power: 170, stagger: large, range: 5, arc_deg: 200 }]
    follow_ups:
      - { at_s: 1.6, phase: 2, cone_deg: 120, within: 7, move: overhead }
  overhead:
    anim_id: 4003002
    length_s: 4.6
    start_within: 7
    cooldown_s: 10
    cooldown_weight: 5
    turn_until_s: 1.8
    travel: [{ from_s: 1.6, to_s: 2.2, forward: 2 }]
    strikes: [{ at_s: 2.25, power: 260, stagger: knockdown, ahead: 3.2, range: 2.2, arc_deg: 360 }]
  shove:
    anim_id: 4003003
    length_s: 1.7
    start_within: 3.5
    cooldown_s: 8
    travel: [{ from_s: 0.5, to_s: 0.8, forward: 1 }]
    strikes: [{ at_s: 0.7, power: 100, range: 2.6, arc_deg: 110 }]
  backhand: # written for a hero on its right, and mirrored for one on its left
    anim_id: 4003004
    mirrored_anim_id: 4003005
    length_s: 2.5
    cooldown_s: 6
    turn_deg_s: 20
    strikes: [{ at_s: 1.1, active_s: 0.15, power: 140, range: 4, arc_deg: 130, centre_deg: -90 }]
  kick:
    anim_id: 4003006
    length_s: 2.1
    cooldown_s: 6
    turn_deg_s: 0
    strikes: [{ at_s: 0.85, power: 150, stagger: large, range: 3.6, arc_deg: 130, centre_deg: 180 }]
  stamp:
    anim_id: 4003007
    length_s: 3
    cooldown_s: 12
    strikes: [{ at_s: 1.3, power: 160, stagger: large, range: 3.6, arc_deg: 360 }]
  charge:
    anim_id: 4003008
    length_s: 4.4
    start_within: 14
    cooldown_s: 14
    turn_deg_s: 80
    turn_until_s: 1.1
    travel: [{ from_s: 1.1, to_s: 2.5, forward: 14 }]
    strikes: [{ at_s: 1.2, active_s: 1.3, power: 190, stagger: knockdown, range: 2.1, arc_deg: 70 }]
  chimes:
    anim_id: 4003009
    length_s: 3.2
    cooldown_s: 9
    strikes:
      - { at_s: 1, power: 110, kind: holy, stagger: small, speed: 12, range: 30, arc_deg: 80 }
      - { at_s: 1.9, power: 110, kind: holy, stagger: small, speed: 12, range: 30, arc_deg: 80 }
  chime_fan:
    anim_id: 4003010
    phase: 2
    length_s: 2.8
    cooldown_s: 12
    strikes:
      - { at_s: 1.2, power: 130, kind: holy, speed: 9, range: 30, arc_deg: 20 }
      - { at_s: 1.2, power: 130, kind: holy, speed: 9, range: 30, arc_deg: 1, centre_deg: 20 }
      - { at_s: 1.2, power: 130, kind: holy, speed: 9, range: 30, arc_deg: 1, centre_deg: -20 }
  great_toll: # two rings, the second wider
    anim_id: 4003011
    phase: 2
    length_s: 5.2
    cooldown_s: 30
    strikes:
      - { at_s: 1.9, power: 170, kind: holy, range: 5, arc_deg: 360 }
      - { at_s: 3, power: 170, kind: holy, range: 9, arc_deg: 360 }
  pivot: { anim_id: 4005000, mirrored_anim_id: 4005001, length_s: 1.2, turn_deg_s: 110 }
  rest: { anim_id: 4003020, length_s: 3, turn_deg_s: 0, clears_counter: true }
