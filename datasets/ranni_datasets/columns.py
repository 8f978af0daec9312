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
    ("hero_angle", "float", "The hero's heading, in radians"),
    ("boss_angle", "float", "The boss's heading, in radians"),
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
)

COLUMNS = {"episodes": _EPISODES, "steps": _STEPS}
