# Margit, the Fell Omen. docs/stand-in.md explains the keys, and lists where the figures are from.
# Names of moves are model-labelled. "recordings" means measured in the public random-play
# episodes, or adjusted until random play here matched them, on folds 1 to 4 only.
source:
  game: [name, npc_param_id, defence, attack_factor, radius, maximum, recovers_after_s,
    below_hp_share, anim_id, mirrored_anim_id, power, core_power, kind, speed, phase, cooldown_s,
    cooldown_weight, delays, counter_gain, clears_counter, openers, follow_ups, opens_with]
  recordings: [npc_id, hp, idle_anim_id, flinch, arena, length_s, choose_s, cuts_in, at_s, until_s,
    stagger, start_within, runs_in, stop_within, travel, range, arc_deg, centre_deg, core_arc_deg,
    active_s, scatter_deg, turn_deg_s, turn_until_s, hero_down]
  invented: [recovery_per_s, broken_s, broken_anim_id, ledge, gate_right_of_camera_deg, ahead]

name: Margit, the Fell Omen
npc_id: 213000
npc_param_id: 21300014
hp: 4174
defence: 103.9
attack_factor: 1.4945
radius: 0.9
turn_deg_s: 120 # also the game's own base rate
idle_anim_id: 2000020
walk: { anim_id: 2002000, speed: 1.6, source: recordings }
run: { anim_id: 2002100, speed: 4, source: recordings }
stance: { maximum: 80, recovers_after_s: 6.15, recovery_per_s: 13, broken_s: 3.5, broken_anim_id: 2008700 }
flinch: { anim_ids: [2009000, 2009000, 2009500], length_s: 0.8, chance: 0.67 } # from one real log
second_phase:
  below_hp_share: 0.65
  opens_with: [{ within: 6, move: leap_before_phase_2 }, { move: summon_hammer }]

arena:
  outline: [[17.9, -26.6], [9.2, -31.1], [-36.2, -30.5], [-33.6, -25.6], [-34.7, -16.7], [-31.7, -14.5],
    [-29.0, -7.9], [-2.6, -3.5], [10.2, -7.0], [18.4, -6.5], [18.9, -11.2], [18.2, -13.9]]
  edge: drop
  ledge: 1.5
  height: -7.05
  gate: [19.96, -11.9]
  hero_start: [18.5, -11.9]
  boss_start: [-18.4, -17.6]
  gate_right_of_camera_deg: 115

openers:
  - { counter_above: 8, within: 5, cone_deg: 240, move: swing_and_leap }
  - { counter_above: 4, beyond: 7, cone_deg: 120, chance: 0.7, move: far_strafe }
  # In front.
  - { cone_deg: 120, within: 1.5, weights: { staff_a: 25, staff_b: 20, two_slashes: 20, delayed_slam: 40, swing_and_leap: 10, side_step: 10, sword_slash: 100 } }
  - { cone_deg: 120, within: 5, weights: { staff_a: 20, staff_b: 30, closing_strike: 10, two_slashes: 30, delayed_slam: 40, sword_slash: 100 } }
  - { cone_deg: 120, within: 7.3, weights: { staff_a: 10, staff_b: 10, closing_strike: 30, delayed_slam: 30, sword_thrust: 100, hammer_jump: 50 } }
  - { cone_deg: 120, within: 7.5, weights: { staff_a: 10, staff_b: 10, closing_strike: 30, delayed_slam: 30, jumping_stab: 20, sword_thrust: 100, hammer_jump: 50 } }
  - { cone_deg: 120, within: 10, weights: { staff_a: 10, staff_b: 10, closing_strike: 30, delayed_slam: 30, jumping_stab: 20, dagger_throws: 40, far_strafe: 30, sword_thrust: 100, hammer_jump: 50 } }
  # On a flank: his right, then the rest.
  - { cone_deg: 60, centre_deg: -90, within: 1.5, weights: { staff_b: 40, side_step: 10, flank_slash: 50 } }
  - { cone_deg: 240, within: 1.5, weights: { side_step: 30, flank_slash: 50 } }
  - { cone_deg: 240, within: 5, weights: { staff_b: 30, two_slashes: 30, delayed_slam: 40, swing_and_leap: 20, side_step: 20, flank_slash: 50 } }
  - { cone_deg: 240, within: 7.5, weights: { staff_b: 20, side_step: 30, sword_thrust: 100, hammer_jump: 50 } }
  - { cone_deg: 240, within: 10, weights: { staff_b: 20, side_step: 30, far_strafe: 30, sword_thrust: 100, hammer_jump: 50 } }
  # Far away.
  - { cone_deg: 240, within: 15, weights: { closing_strike: 30, dagger_throws: 50, jumping_stab: 30, walk_in: 40, delayed_slam: 50, far_strafe: 30, sword_thrust: 20, hammer_jump: 50 } }
  - { cone_deg: 240, weights: { closing_strike: 30, dagger_throws: 50, jumping_stab: 30, walk_in: 40, sword_thrust: 20 } }
  # Behind.
  - { within: 3, weights: { tail_swipe: 30, side_step: 10, flank_slash: 40 } }
  - { within: 4, weights: { side_step: 90, turn_round: 10, flank_slash: 70 }, source: { invented: [side_step, turn_round] } }
  - { move: turn_round }

on_flask:
  - { beyond: 8, weights: { delayed_slam: 65, dagger_throws: 30, staff_a: 5 }, source: { game: [beyond], invented: [weights] } }

moves:
  staff_a:
    { anim_id: 2003000, length_s: 2.35, choose_s: 1.97, start_within: 5.8, cooldown_s: 30, cooldown_weight: 1,
      turn_deg_s: 113, turn_until_s: 1.3, travel: [{ from_s: 0.7, to_s: 1.3, forward: 2.2 }],
      strikes: [{ at_s: 1.25, active_s: 0.03, power: 190, stagger: middle, range: 4.1, arc_deg: 170 }],
      follow_ups: [
        { at_s: 1.67, cone_deg: 120, within: 4.4, chance: 0.59, move: dagger_slash },
        { at_s: 1.67, cone_deg: 160, within: 6.4, move: staff_a_again },
        { at_s: 1.85, cone_deg: 280, within: 3.5, move: slash_and_throw },
        { at_s: 1.87, phase: 2, within: 8, move: turning_slash } ] }
  staff_a_again:
    { anim_id: 2003001, length_s: 2.8, choose_s: 2.38,
      turn_deg_s: 106, turn_until_s: 1.55, travel: [{ from_s: 0.86, to_s: 1.5, forward: 1.6 }],
      strikes: [{ at_s: 1.51, active_s: 0.05, power: 170, stagger: middle, range: 3.4, arc_deg: 147 }],
      follow_ups: [
        { at_s: 2.2, cone_deg: 120, beyond: 5.5, within: 10.5, move: long_follow_up },
        { at_s: 2.2, cone_deg: 160, within: 6, move: staff_a_last },
        { at_s: 2.2, cone_deg: 120, beyond: 8, move: dagger_throws },
        { at_s: 2.3, cone_deg: 280, within: 3.5, move: slash_and_throw },
        { at_s: 2.35, phase: 2, within: 8, move: flank_slash } ] }
  staff_a_last:
    { anim_id: 2003005, length_s: 2.52,
      turn_deg_s: 126, turn_until_s: 1.15, travel: [{ from_s: 0.2, to_s: 1.1, forward: 2.5 }],
      strikes: [{ at_s: 1.18, active_s: 0.05, power: 190, stagger: large, range: 3.1, arc_deg: 123 }],
      follow_ups: [
        { at_s: 1.7, cone_deg: 120, within: 3.5, chance: 0.64, move: dagger_slash },
        { at_s: 1.7, cone_deg: 120, within: 6, move: thrust_slam },
        { at_s: 1.8, cone_deg: 280, within: 3.5, move: slash_and_throw },
        { at_s: 1.85, phase: 2, within: 8, move: turning_slash } ] }
  staff_b:
    { anim_id: 2003006, length_s: 2.67, choose_s: 2.1, start_within: 6.2, cooldown_s: 30, cooldown_weight: 1,
      turn_deg_s: 105, turn_until_s: 1.21, travel: [{ from_s: 0.78, to_s: 1.5, forward: 2.2 }],
      strikes: [{ at_s: 1.46, active_s: 0.05, power: 190, stagger: large, range: 4.3, arc_deg: 213 }],
      follow_ups: [
        { at_s: 1.78, cone_deg: 160, within: 6, move: staff_b_again },
        { at_s: 1.78, cone_deg: 120, beyond: 7.5, move: dagger_throws },
        { at_s: 1.9, cone_deg: 280, within: 3.5, move: slash_and_throw } ] }
  staff_b_again:
    { anim_id: 2003007, length_s: 2.8, choose_s: 2.28,
      turn_deg_s: 129, turn_until_s: 1.12, travel: [{ from_s: 0.6, to_s: 1.4, forward: 2 }],
      strikes: [{ at_s: 1.46, active_s: 0.12, power: 190, stagger: large, range: 4.6, arc_deg: 294 }],
      follow_ups: [
        { at_s: 2, cone_deg: 120, within: 3.5, chance: 0.64, move: dagger_slash },
        { at_s: 2, cone_deg: 120, within: 6, move: thrust_slam },
        { at_s: 2.1, cone_deg: 280, within: 3.5, move: slash_and_throw },
        { at_s: 2.15, phase: 2, within: 8, move: turning_slash } ] }
  dagger_slash:
    { anim_id: 2003003, length_s: 1.87,
      turn_deg_s: 163, turn_until_s: 0.65, travel: [{ from_s: 0.2, to_s: 0.65, forward: 1 }],
      strikes: [{ at_s: 0.68, active_s: 0.05, power: 90, core_power: 110, core_arc_deg: 2, kind: holy, stagger: small, range: 2, arc_deg: 170 }],
      follow_ups: [
        { at_s: 0.92, cone_deg: 120, within: 8, chance: 0.59, move: held_wind_up },
        { at_s: 0.92, cone_deg: 160, within: 6, move: finishing_slam },
        { at_s: 0.92, cone_deg: 120, within: 10.4, move: closing_follow_up } ] }
  held_wind_up:
    { anim_id: 2003004, length_s: 5.7, turn_deg_s: 9, turn_until_s: 5,
      follow_ups: [{ at_s: 1.42, until_s: 5, cone_deg: 120, move: released_slam }] }
  released_slam:
    { anim_id: 2003020, length_s: 3.03,
      turn_deg_s: 120, turn_until_s: 1.25, travel: [{ from_s: 0.9, to_s: 1.4, forward: 1.5 }],
      strikes: [{ at_s: 1.33, active_s: 0.05, power: 270, stagger: knockdown, range: 3.2, arc_deg: 117 }] }
  thrust_slam:
    { anim_id: 2003008, length_s: 4,
      turn_deg_s: 54, turn_until_s: 1.2, travel: [{ from_s: 1.14, to_s: 1.65, forward: 2 }],
      strikes: [{ at_s: 1.63, active_s: 0.05, power: 250, stagger: knockdown, range: 3.2, arc_deg: 69 }],
      follow_ups: [{ at_s: 2.3, until_s: 3.45, cone_deg: 145, within: 4.9, hero_down: false, move: dagger_punish }] }
  closing_strike:
    { anim_id: 2003011, length_s: 2.17, choose_s: 1.53, start_within: 5.3, cooldown_s: 30, cooldown_weight: 1,
      turn_deg_s: 45, turn_until_s: 0.36, travel: [{ from_s: 0.17, to_s: 0.9, forward: 2 }],
      strikes: [{ at_s: 0.72, active_s: 0.05, power: 150, stagger: middle, range: 1.9, arc_deg: 126 }],
      follow_ups: [
        { at_s: 1.13, cone_deg: 160, within: 6, move: slam_after_closing },
        { at_s: 1.28, cone_deg: 280, within: 3.5, move: slash_and_throw } ] }
  slam_after_closing:
    { anim_id: 2003012, length_s: 3.9,
      turn_deg_s: 120, turn_until_s: 1.87, travel: [{ from_s: 1.4, to_s: 1.9, forward: 1.4 }],
      strikes: [{ at_s: 1.91, active_s: 0.05, power: 250, stagger: knockdown, range: 3.2, arc_deg: 59 }],
      follow_ups: &punish_standing_in_front [
        { at_s: 2.15, until_s: 3.1, cone_deg: 110, within: 4.7, hero_down: false, move: double_punish },
        { at_s: 2.15, until_s: 3.1, cone_deg: 145, within: 3.6, hero_down: false, move: double_punish } ] }
  two_slashes:
    { anim_id: 2003014, length_s: 2.28, choose_s: 2.1, start_within: 4.5, cooldown_s: 30, cooldown_weight: 1,
      turn_deg_s: 96, turn_until_s: 1.2, travel: [{ from_s: 0.5, to_s: 1.25, forward: 1.9 }],
      strikes: [
        { at_s: 0.9, active_s: 0.03, power: 90, core_power: 110, core_arc_deg: 1, kind: holy, stagger: small, range: 2.7, arc_deg: 280 },
        { at_s: 1.22, active_s: 0.05, power: 90, core_power: 110, core_arc_deg: 1, kind: holy, stagger: small, range: 2.8, arc_deg: 280 } ],
      follow_ups: [
        { at_s: 1.48, cone_deg: 120, within: 5.5, move: finishing_slam },
        { at_s: 1.48, phase: 2, cone_deg: 200, within: 6, move: sword_slash },
        { at_s: 1.48, cone_deg: 120, beyond: 8, within: 10.4, move: closing_follow_up },
        { at_s: 1.6, phase: 2, within: 8, move: flank_slash } ] }
  finishing_slam:
    { anim_id: 2003015, length_s: 3.65,
      turn_deg_s: 120, turn_until_s: 1.86, travel: [{ from_s: 1.4, to_s: 1.84, forward: 1.3 }],
      strikes: [{ at_s: 1.9, active_s: 0.05, power: 250, stagger: knockdown, range: 3.2, arc_deg: 57 }],
      follow_ups: *punish_standing_in_front }
  closing_follow_up:
    { anim_id: 2003016, length_s: 2.2,
      turn_deg_s: 120, turn_until_s: 0.85, travel: [{ from_s: 0.1, to_s: 0.85, forward: 4.5 }],
      strikes: [{ at_s: 0.86, active_s: 0.05, power: 190, stagger: middle, range: 3, arc_deg: 140 }],
      follow_ups: [{ at_s: 1.33, cone_deg: 160, within: 7, move: thrust_slam }] }
  long_follow_up: # seen twice
    { anim_id: 2003018, length_s: 3, travel: [{ from_s: 0.2, to_s: 1.1, forward: 4.5 }],
      source: { invented: [length_s, travel, range, arc_deg] },
      strikes: [
        { at_s: 1.07, power: 160, stagger: middle, range: 3.2, arc_deg: 140 },
        { at_s: 1.73, power: 210, stagger: large, range: 3.2, arc_deg: 100 } ] }
  delayed_slam:
    { anim_id: 2003021, length_s: 5.1, start_within: 11.5, runs_in: true, cooldown_s: 40,
      turn_deg_s: 120, turn_until_s: 1.5, travel: [{ from_s: 2.1, to_s: 2.8, forward: 3.8 }],
      strikes: [{ at_s: 2.8, active_s: 0.05, power: 270, stagger: knockdown, range: 3.4, arc_deg: 30 }],
      follow_ups: [{ at_s: 3.4, cone_deg: 120, beyond: 5.4, hero_down: false, move: slam_follow_up, source: { invented: [at_s] } }] }
  slam_follow_up:
    { anim_id: 2003022, length_s: 3, travel: [{ from_s: 0.2, to_s: 1.1, forward: 4.5 }],
      source: { invented: [length_s, travel, range, arc_deg] },
      strikes: [
        { at_s: 1.07, power: 160, stagger: middle, range: 3.2, arc_deg: 140 },
        { at_s: 1.73, power: 210, stagger: large, range: 3.2, arc_deg: 100 } ] }
  slash_and_throw:
    { anim_id: 2003009, length_s: 3.55, cooldown_s: 15, counter_gain: 3,
      turn_deg_s: 191, turn_until_s: 2.5, travel: [{ from_s: 1.5, to_s: 2.1, forward: -7.7 }, { from_s: 2.1, to_s: 2.8, forward: -6.2 }],
      strikes: [
        { at_s: 0.74, active_s: 0.03, power: 90, core_power: 110, core_arc_deg: 2, kind: holy, stagger: small, range: 1.7, arc_deg: 140 },
        { at_s: 2.34, power: 110, kind: holy, stagger: small, speed: 50, scatter_deg: 3, range: 30, arc_deg: 40 } ],
      follow_ups: [
        { at_s: 3.55, beyond: 8, chance: 0.23, move: far_strafe, source: recordings },
        { at_s: 3.55, beyond: 2.9, within: 8, chance: 0.82, move: near_strafe, source: recordings } ] }
  dagger_throws:
    { anim_id: 2003017, length_s: 2.32, start_within: 24.5, cooldown_s: 15, turn_deg_s: 120,
      strikes: [
        { at_s: 0.65, power: 110, kind: holy, stagger: small, speed: 50, scatter_deg: 2.8, range: 30, arc_deg: 40 },
        { at_s: 0.83, power: 110, kind: holy, stagger: small, speed: 50, scatter_deg: 3, range: 30, arc_deg: 40 },
        { at_s: 1.72, power: 110, kind: holy, stagger: small, speed: 50, scatter_deg: 3, range: 30, arc_deg: 40 } ],
      follow_ups: [
        { at_s: 0.9, phase: 1, cone_deg: 120, within: 5.4, move: staff_a_last },
        { at_s: 0.9, phase: 2, cone_deg: 120, within: 5.4, move: flank_slash },
        { at_s: 0.9, phase: 1, cone_deg: 120, within: 10.4, chance: 0.61, move: closing_follow_up },
        { at_s: 0.9, phase: 2, cone_deg: 120, within: 10.4, chance: 0.41, move: closing_follow_up },
        { at_s: 1.9, cone_deg: 120, beyond: 6, within: 11.9, move: jumping_stab },
        { at_s: 1.9, cone_deg: 120, beyond: 6, within: 15.9, move: hammer_jump } ] }
  tail_swipe:
    { anim_id: 2003024, length_s: 1.9, cooldown_s: 15, turn_deg_s: 0, turn_until_s: 0.7,
      strikes: [{ at_s: 1.02, active_s: 0.25, power: 170, stagger: large, range: 2.6, arc_deg: 137, centre_deg: 180 }],
      follow_ups: [{ at_s: 1.5, phase: 2, within: 4, chance: 0.5, move: spinning_combo, source: invented }] }
  swing_and_leap: &swing_and_leap
    { anim_id: 2003025, length_s: 2.8, cooldown_s: 30, cooldown_weight: 1, counter_gain: 3, start_within: 5,
      turn_deg_s: 141, turn_until_s: 2.74, travel: [{ from_s: 1.24, to_s: 1.7, forward: -9.6 }, { from_s: 1.7, to_s: 2.45, forward: -5.2 }],
      strikes: [{ at_s: 0.88, active_s: 0.07, power: 170, stagger: middle, range: 2.3, arc_deg: 47 }],
      follow_ups: [
        { at_s: 2.8, beyond: 8, chance: 0.26, move: far_strafe, source: recordings },
        { at_s: 2.8, beyond: 3, within: 8, chance: 0.99, move: near_strafe, source: recordings } ] }
  jumping_stab:
    { anim_id: 2003029, length_s: 4.9, phase: 1, start_within: 9.6, runs_in: true, cooldown_s: 30, cooldown_weight: 1,
      turn_deg_s: 120, turn_until_s: 0.5, travel: [{ from_s: 0.24, to_s: 1.7, forward: 6.3 }],
      strikes: [{ at_s: 1.8, active_s: 0.03, power: 210, stagger: knockdown, range: 1.5, arc_deg: 20 }] }
  dagger_punish:
    { anim_id: 2003038, length_s: 2, delays: { slash_and_throw: 15 },
      turn_deg_s: 120, turn_until_s: 0.35, travel: [{ from_s: 0, to_s: 0.39, forward: 1 }],
      strikes: [{ at_s: 0.35, active_s: 0.07, power: 140, core_power: 150, core_arc_deg: 1, kind: holy, stagger: small, range: 1.7, arc_deg: 163 }] }
  double_punish:
    { anim_id: 2003039, length_s: 2.12, delays: { slash_and_throw: 15 },
      turn_deg_s: 84, turn_until_s: 1.05, travel: [{ from_s: 0, to_s: 1.03, forward: 1.5 }],
      strikes: [
        { at_s: 0.32, active_s: 0.07, power: 120, core_power: 130, core_arc_deg: 1, kind: holy, stagger: small, range: 2, arc_deg: 117 },
        { at_s: 0.97, active_s: 0.05, power: 120, core_power: 130, core_arc_deg: 1, kind: holy, stagger: small, range: 1.7, arc_deg: 102 } ] }

  # Footwork.
  side_step:
    { anim_id: 2006002, mirrored_anim_id: 2006003, length_s: 1.03, cuts_in: true, counter_gain: 2,
      turn_deg_s: 158, turn_until_s: 0.82, travel: [{ from_s: 0, to_s: 0.45, left: 4.2, forward: -1.6 }],
      follow_ups: [{ at_s: 1.03, beyond: 2.9, chance: 0.9, move: near_strafe, source: recordings }] }
  near_strafe:
    { anim_id: 2002002, mirrored_anim_id: 2002003, length_s: 2, stop_within: 2.4, clears_counter: true,
      travel: [{ from_s: 0, to_s: 2, left: 2.4 }] }
  far_strafe:
    { anim_id: 2002002, mirrored_anim_id: 2002003, length_s: 2, stop_within: 7.1, clears_counter: true,
      travel: [{ from_s: 0, to_s: 2, left: 2.4 }] }
  walk_in: { anim_id: 2002000, length_s: 2, stop_within: 6, travel: [{ from_s: 0, to_s: 2, forward: 3.2 }] }
  turn_round: { anim_id: 2005000, mirrored_anim_id: 2005001, length_s: 0.67, turn_deg_s: 240 }

  # Phase 2. Its ids, powers and choices are the game's. No timing or reach was found for it.
  leap_before_phase_2:
    { <<: *swing_and_leap, phase: 2, start_within: 1000, follow_ups: [{ at_s: 2.8, move: summon_hammer }] }
  summon_hammer:
    { anim_id: 2003026, phase: 2, length_s: 4.5,
      source: &phase_2 { invented: [length_s, at_s, stagger, range, arc_deg, centre_deg, travel, start_within, runs_in, turn_deg_s, turn_until_s] },
      strikes: [{ at_s: 2.6, power: 230, kind: holy, stagger: knockdown, range: 3.5, arc_deg: 200 }] }
  hammer_jump:
    { anim_id: 2003027, phase: 2, length_s: 4.6, start_within: 12, runs_in: true, cooldown_s: 40, cooldown_weight: 1, source: *phase_2,
      turn_until_s: 1.7, travel: [{ from_s: 0.9, to_s: 2.1, forward: 9 }],
      strikes: [
        { at_s: 2.1, power: 300, kind: holy, stagger: knockdown, range: 3.2, arc_deg: 60 },
        { at_s: 2.15, power: 300, stagger: knockdown, ahead: 2, range: 3.5, arc_deg: 360, source: { game: [range] } } ] }
  sword_thrust:
    { anim_id: 2003032, phase: 2, length_s: 2.2, start_within: 6.5, runs_in: true, cooldown_s: 30, cooldown_weight: 1, source: *phase_2,
      turn_until_s: 0.8, travel: [{ from_s: 0.5, to_s: 1, forward: 3.5 }],
      strikes: [{ at_s: 0.95, power: 130, kind: holy, stagger: middle, range: 3.4, arc_deg: 50 }],
      follow_ups: [{ at_s: 1.45, cone_deg: 200, within: 6, move: sword_slash }] }
  sword_slash:
    { anim_id: 2003030, phase: 2, length_s: 2.1, start_within: 4.5, cooldown_s: 30, cooldown_weight: 1, source: *phase_2,
      travel: [{ from_s: 0.4, to_s: 0.9, forward: 1.5 }],
      strikes: [{ at_s: 0.85, power: 150, kind: holy, stagger: middle, range: 3.2, arc_deg: 160 }],
      follow_ups: [{ at_s: 1.35, cone_deg: 200, within: 6, move: sword_and_staff }] }
  sword_and_staff:
    { anim_id: 2003033, phase: 2, length_s: 3.6, delays: { sword_slash: 10, sword_thrust: 10 }, source: *phase_2,
      turn_until_s: 1.6, travel: [{ from_s: 0.3, to_s: 1.9, forward: 3 }],
      strikes: [
        { at_s: 0.75, power: 130, kind: holy, stagger: middle, range: 3.2, arc_deg: 160 },
        { at_s: 1.85, power: 220, stagger: large, range: 3.8, arc_deg: 50 } ] }
  flank_slash:
    { anim_id: 2003010, phase: 2, length_s: 2, cooldown_s: 15, cooldown_weight: 1, source: *phase_2, turn_deg_s: 240,
      strikes: [{ at_s: 0.8, power: 130, kind: holy, stagger: middle, range: 3, arc_deg: 220, source: invented }] }
  turning_slash:
    { anim_id: 2003013, phase: 2, length_s: 2.2, source: *phase_2, turn_deg_s: 240,
      strikes: [{ at_s: 0.9, power: 130, kind: holy, stagger: middle, range: 3.2, arc_deg: 220, source: invented }] }
  spinning_combo:
    { anim_id: 2003034, phase: 2, length_s: 3.8, source: *phase_2, turn_deg_s: 180, travel: [{ from_s: 0.4, to_s: 2.1, forward: 2.5 }],
      strikes: [
        { at_s: 0.7, power: 120, kind: holy, stagger: small, range: 3, arc_deg: 240 },
        { at_s: 1.15, power: 120, stagger: middle, range: 3.4, arc_deg: 240 },
        { at_s: 2.1, power: 230, stagger: large, range: 3.4, arc_deg: 100 } ] }
