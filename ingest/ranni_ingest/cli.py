"""The `ingest` command."""

from pathlib import Path
from typing import Annotated

import typer

import ranni_ingest
from ranni_datasets.commands import (
    ForceOption,
    HostOption,
    JsonOption,
    TargetOption,
    command_group,
    interrupt_on_signals,
    parameters,
    report,
    report_revision,
)
from ranni_datasets.ui.console import print_json, print_table, say
from ranni_ingest.clips.cli import app as clip_commands
from ranni_ingest.siphon.options import (
    BossOption,
    CharacterOption,
    EpisodesOption,
    GameSpeedOption,
    GameVersionOption,
    KeybindsOption,
    PushOption,
    RecorderOption,
    RestoreSaveOption,
    SiphonOption,
    StepsOption,
    WeaponOption,
    report_played,
)
from ranni_ingest.udp.cli import app as udp_commands

app = command_group("Turn recordings into episodes of a dataset.")
app.add_typer(clip_commands)
app.add_typer(udp_commands)


@app.command("import")
def import_files(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(help="Files or folders, recognised by content.")],
    dataset: TargetOption,
    dodge_prob: Annotated[
        float | None, typer.Option(help="Press probability of random play. Inferred if left out.")
    ] = None,
    step_hz: Annotated[
        float | None, typer.Option(help="Step rate of files without times. 9 if left out.")
    ] = None,
    boss: BossOption = None,
    licence: Annotated[str | None, typer.Option(help="Terms to state on the Hub's card.")] = None,
    keybinds: KeybindsOption = None,
    vocabulary: Annotated[Path | None, typer.Option(help="The demos' anim_vocab.json.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Import .npz episodes, Siphon recordings, zarr datasets, and CSV or Parquet tables."""
    report_revision(ranni_ingest.import_files(**parameters(context)), as_json)


@app.command()
def record(
    dataset: TargetOption,
    host: HostOption = None,
    policy: Annotated[str, typer.Option(metavar="human|random", help="Who plays.")] = "human",
    dodge_prob: Annotated[
        float | None, typer.Option(help="Press probability of random play. 0.1 if left out.")
    ] = None,
    episodes: EpisodesOption = None,
    steps: StepsOption = None,
    step_hz: Annotated[float, typer.Option(help="Steps in a second of game time.")] = 9,
    correct_timing: Annotated[
        bool, typer.Option(help="Before random play, time its rolls for about a minute.")
    ] = True,
    game_speed: GameSpeedOption = None,
    video: Annotated[bool | None, typer.Option(help="Keep video of random play too.")] = None,
    push: PushOption = None,
    boss: BossOption = None,
    recorder: RecorderOption = None,
    siphon: SiphonOption = None,
    keybinds: KeybindsOption = None,
    restore_save: RestoreSaveOption = False,
    game_version: GameVersionOption = None,
    character: CharacterOption = None,
    weapon: WeaponOption = None,
    seed: Annotated[
        int | None, typer.Option(help="Seed for the presses. Random if left out.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record live play through Siphon: a person's, or random dodges."""
    interrupt_on_signals()
    setup = ranni_ingest.Setup.load(
        host,
        boss=boss,
        recorder=recorder,
        siphon=siphon,
        keybinds=keybinds,
        restore_save=restore_save,
        game_version=game_version,
        character=character,
        weapon=weapon,
    )
    played = ranni_ingest.record(
        dataset,
        setup,
        policy=policy,
        dodge_prob=dodge_prob,
        episodes=episodes,
        steps=steps,
        step_hz=step_hz,
        game_speed=game_speed,
        video=video,
        push_to=push,
        seed=seed,
        correct_timing=correct_timing,
    )
    report_played(played, as_json)


@app.command()
def recover(as_json: JsonOption = False) -> None:
    """Turn interrupted recordings into episodes."""
    revisions = ranni_ingest.recover()
    text = f"Recovered {len(revisions)} of them." if revisions else "Nothing was interrupted."
    report(as_json, [revision.totals() for revision in revisions], text)


@app.command()
def doctor(
    host: HostOption = None,
    boss: BossOption = None,
    recorder: RecorderOption = None,
    siphon: SiphonOption = None,
    keybinds: KeybindsOption = None,
    game_version: GameVersionOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the connection, attributes, keys and speed. This fights for a minute or two.

    With --json, the output has nothing personal in it, and is all that a bug report needs.
    """
    interrupt_on_signals()
    setup = ranni_ingest.Setup.load(
        host,
        boss=boss,
        recorder=recorder,
        siphon=siphon,
        keybinds=keybinds,
        game_version=game_version,
    )
    findings = ranni_ingest.doctor(setup)
    failed = [finding for finding in findings if not finding.ok]
    if as_json:
        print_json([finding._asdict() for finding in ranni_ingest.bug_report(findings, setup)])
    else:
        rows = [
            (x.check, "ok" if x.ok else "FAILED" if x.required else "null", x.found)
            for x in findings
        ]
        print_table(("check", "result", "found"), rows)
        for finding in failed:
            say(f"\n{finding.check}: {finding.cure}")
    raise typer.Exit(any(finding.required for finding in failed))


@app.command()
def trace(
    out: Annotated[Path, typer.Option(help="The trace file to write.")] = Path("trace.json"),
    host: HostOption = None,
    seconds: Annotated[float, typer.Option(min=0, help="Stop after this long.")] = 3600,
    siphon: SiphonOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Record a walk round an arena's edge."""
    from ranni_datasets.outputs import check_outputs

    check_outputs({"ingest trace": out}, force=True, inputs=[siphon])
    interrupt_on_signals()
    setup = ranni_ingest.Setup.load(host, siphon=siphon)
    samples = ranni_ingest.trace(out, setup, seconds=seconds, force=force)
    text = f"Wrote {samples:,} samples. Next: features arena {out}"
    report(as_json, {"out": out, "samples": samples}, text)
