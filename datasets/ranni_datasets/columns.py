"""The columns of the two stored tables: a name, a type and a description for each.

Row t of `steps` is the observation before action t, that action, and what followed it.
Unknown is null, never 0. Columns are only ever added, and read as null in older shards.
Both Arrow and DuckDB know these type names, so SQL starts without importing Arrow.
"""

_EPISODES = (
    ("episode_id", "string", "Hash of the recorded content"),
    ("source", "string", "The kind of recording"),
    ("source_name", "string", "A file's bare name, or a URL"),
    ("boss", "string", "Name of the boss"),
    ("steps", "int32", "Number of rows"),
    ("step_hz", "double", "Steps a second"),
    ("outcome", "string", "won, died, timeout or unknown"),
    ("dodge_prob", "double", "The press probability, where every row has the same"),
    ("hits", "int32", "Rows with damage taken"),
    ("presses", "int32", "Rows with the dodge key down"),
    ("hits_dealt", "int32", "Rows on which the boss lost HP"),
    ("heals", "int32", "Rows on which a heal began"),
    ("flagged_steps", "int32", "Rows with a flag"),
    ("video", "string", "The stored video, if there is one"),
    ("keybinds", "string", "The bindings behind `actions`, as KEY=action pairs"),
    ("licence", "string", "The terms under which it may be shared"),
    ("policy", "string", "Who played: human, random, or a trained policy's task"),
    ("title", "string", "The source video's title"),
    ("channel", "string", "Who published it"),
    ("source_start_s", "double", "When the episode begins in the source video"),
    ("assumed", "string[]", "What was assumed or inferred, and not measured"),
    ("flags", "string[]", "Why the whole episode is suspect; empty when clean"),
    ("npc_param_id", "int32", "The boss's row in the game's NpcParam table"),
    ("game_version", "string", "The game's version, as the user stated it"),
    ("character", "string", "The hero's class or build, as the user stated it"),
    ("weapon", "string", "The hero's weapon, as the user stated it"),
    (
        "roll_delay_s",
        "double",
        "Seconds from a dodge's release step until its roll is read",
    ),
)

_STEPS = (
    ("episode_id", "string", "The row's episode"),
    ("step", "int32", "Position in the episode, from 0"),
    ("time_s", "double", "Seconds since the episode's first row"),
    ("boss_anim_id", "int32", "The boss's animation"),
    ("boss_anim_step", "int32", "Steps since boss_anim_id changed"),
    ("hero_anim_id", "int32", "The hero's animation"),
    ("dist_to_boss", "float", "Horizontal distance, in game units"),
    ("hero_hp", "int32", "The hero's HP"),
    ("boss_hp", "int32", "The boss's HP"),
    ("hero_hp_frac", "float", "The hero's share of full HP"),
    ("boss_hp_frac", "float", "The boss's share of full HP"),
    ("dodge", "bool", "Whether the dodge key was down"),
    ("dodge_prob", "double", "The probability with which it was pressed"),
    ("damage_taken", "float", "HP that the hero lost before the next row"),
    ("reward", "float", "The reward as recorded"),
    ("terminated", "bool", "A death or a win followed"),
    ("truncated", "bool", "The recording stopped with the fight still going"),
    ("damage_dealt", "float", "HP that the boss lost before the next row"),
    ("hero_stamina", "int32", "The hero's stamina"),
    ("hero_fp", "int32", "The hero's FP"),
    *(
        (f"{who}_{axis}", "float", f"The {who}'s global {name}")
        for who in ("hero", "boss")
        for axis, name in (("x", "X"), ("y", "Y"), ("z", "height"))
    ),
    ("hero_angle", "float", "The hero's heading, in radians from +X towards +Y"),
    ("boss_angle", "float", "The boss's heading, in radians from +X towards +Y"),
    ("arena_distance", "float", "Signed distance to the arena's edge; negative inside"),
    ("video_time_s", "double", "Time of the row's frame in the episode's video"),
    ("hero_stamina_frac", "float", "The hero's share of full stamina"),
    ("hero_fp_frac", "float", "The hero's share of full FP"),
    ("damage_taken_frac", "float", "In videos, the share of full HP that a hit took"),
    ("damage_dealt_frac", "float", "In videos, the same for the boss"),
    ("healed_frac", "float", "In videos, the share of full HP that a heal gave"),
    ("label_confidence", "float", "Where a model labelled the animation, its probability"),
    ("e3b_bonus", "float", "The E3B exploration bonus, before weighting"),
    ("model_bonus", "float", "A model's error in predicting the next frame, before weighting"),
    ("action_prob", "double", "The probability with which all of `actions` were chosen"),
    ("actions", "string[]", "The bound actions that were down at any time before the next row"),
    ("flags", "string[]", "Why the row is suspect; empty when clean"),
    ("hero_current_anim_id", "int32", "The hero's animation, up to 0.15 s ahead of hero_anim_id"),
    ("boss_current_anim_id", "int32", "The boss's animation, up to 0.15 s ahead of boss_anim_id"),
    ("hero_anim_time_s", "float", "Seconds into hero_current_anim_id"),
    ("boss_anim_time_s", "float", "Seconds into boss_current_anim_id"),
    ("boss_stance", "float", "The boss's stance, which breaks at 0"),
    ("boss_stance_frac", "float", "The boss's share of full stance"),
    ("locked_on", "bool", "Whether the hero is locked on"),
    ("flasks_drunk", "int32", "Flasks drunk since the episode's first row"),
    ("read_time_s", "double", "As time_s, but only where a live read was timed"),
    ("key_delay_s", "float", "Seconds from the read until the row's keys were sent"),
    ("release_delay_s", "float", "Seconds from the read until the dodge key came up, if it did"),
)

COLUMNS = {"episodes": _EPISODES, "steps": _STEPS}
