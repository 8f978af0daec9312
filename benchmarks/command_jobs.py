"""Every command beside its Python call. They run in this order, and use what earlier ones made."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ranni_datasets as datasets
import ranni_features as features
import ranni_ingest as ingest
import ranni_models as models
import ranni_rl as rl

HITS = "select boss_anim_id, count(*) from steps where damage_taken > 0 group by 1"
UPDATES = 100  # of every fit, and so few that reading the data shows
BRIEF = {"total_timesteps": 2**19}
DEMO = {"udp_demo": True, "encoder": "dino", "image_size": 28, "episode_steps": 32}


class Job(NamedTuple):
    name: str
    arguments: str
    call: Callable[[], Any]
    grows: bool = True  # with the scale
    variant: str = ""  # where a command has several jobs

    @property
    def label(self) -> str:
        return f"{self.name} {self.variant}".strip()


def _set(settings: dict[str, Any]) -> str:
    return " ".join(f"--set {key}={value}" for key, value in settings.items())


def dataset_jobs(repo: str) -> list[Job]:
    on_d = {
        "datasets show": datasets.summarise,
        "datasets log": datasets.history,
        "datasets check": datasets.check,
        "datasets view": datasets.write_viewer,
        "datasets pin": datasets.pin,
        "features moves": features.move_list,
        "features windows": features.dodge_windows,
        "features openings": features.openings,
        "features coach": features.coach,
        "features guide": partial(features.write_guide, out="guide.html"),
    }
    return [
        Job("ingest import", "npz --dataset d", lambda: ingest.import_files("npz", "d")),
        Job("datasets sql", f"'{HITS}' --dataset d", lambda: datasets.query(HITS, "d")),
        *(Job(name, "--dataset d", partial(call, "d")) for name, call in on_d.items()),
        Job("datasets list", "", datasets.list_datasets),
        Job("datasets tag", "v1 --dataset d", lambda: datasets.tag("d", "v1")),
        Job(
            "datasets filter",
            "'hits > 22' --dataset d --into hurt",
            lambda: datasets.filter_episodes("d", "hits > 22", into="hurt"),
        ),
        Job("datasets diff", "d hurt", lambda: datasets.diff("d", "hurt")),
        Job("datasets merge", "d --dataset hurt", lambda: datasets.merge(["d"], "hurt")),
        Job(
            "datasets export", "--dataset d --out out", lambda: datasets.export_dataset("d", "out")
        ),
        Job(
            "ingest import",
            "out --dataset table",
            lambda: ingest.import_files("out", "table"),
            variant="of Parquet",
        ),
        Job("datasets push", f"--dataset d --repo {repo}", lambda: datasets.push("d", repo)),
        Job("datasets gc", "--keep-last 1", lambda: datasets.collect_garbage(keep_last=1)),
        Job("datasets pull", f"--dataset e --repo {repo}", lambda: datasets.pull("e", repo)),
        Job(
            "features arena",
            "walk.json",
            lambda: features.draw_arena(features.read_arena("walk.json"), "arena.html"),
        ),
    ]


def video_jobs(link: str, scale: int) -> list[Job]:
    stills = [f"stills/{number}.jpg" for number in range(scale)]
    return [
        Job("ingest hud", " ".join(stills), lambda: ingest.read_hud(stills)),
        Job(
            "ingest video", "fight.mp4 --dataset v", lambda: ingest.ingest_videos("fight.mp4", "v")
        ),
        Job("ingest youtube", f"{link} --dataset y", lambda: ingest.ingest_youtube(link, "y")),
    ]


def _model_jobs(kind: str, dataset: str) -> list[Job]:
    settings = {} if kind == "twin" else {"updates": UPDATES}
    options = {"config": settings} if settings else {}
    return [
        Job(
            "models train",
            f"{kind} --dataset {dataset} --out {kind} {_set(settings)}",
            lambda: getattr(models, f"train_{kind}")(dataset, kind, **options),
            variant=kind,
        ),
        Job("models eval", kind, lambda: getattr(models, f"evaluate_{kind}")(kind), variant=kind),
    ]


def model_jobs() -> list[Job]:
    episode = "episode_0_0.npz"
    return [
        *(job for kind in ("twin", "world", "rudder") for job in _model_jobs(kind, "d")),
        *(job for kind in ("clone", "vision") for job in _model_jobs(kind, "filmed")),
        Job(
            "models train",
            "spatial-twin --dataset wandered --out spatial",
            lambda: models.train_spatial_twin("wandered", "spatial"),
            variant="spatial-twin",
        ),
        Job(
            "models eval",
            "spatial --dataset unseen",
            lambda: models.evaluate_spatial_twin("spatial", "unseen"),
            variant="spatial-twin",
        ),
        Job("models show", "twin", lambda: models.Twin.load("twin")),
        Job(
            "models predict",
            "world --dataset d --out world.parquet",
            lambda: models.WorldModel.load("world").predict("d"),
        ),
        Job(
            "models credit",
            f"rudder --dataset d --episode {episode}",
            lambda: models.draw_credit(models.Rudder.load("rudder").credit("d", episode), "c.html"),
        ),
        Job("models label", "vision --dataset clips", lambda: models.label("vision", "clips")),
    ]


def training_jobs(scale: int) -> list[Job]:
    duel = {"task": "duel", "total_timesteps": 2**17 * scale}
    spatial, rates = BRIEF | {"task": "spatial"}, {"learning_rate": [0.003, 0.006]}
    evolution = {"population": 100, "generations": 2 * scale}
    return [
        Job(
            "rl demo",
            f"--total-timesteps {2**19}",
            lambda: rl.run_demo("x", config=BRIEF),
            grows=False,
        ),
        Job(
            "rl train", f"--dataset d --out run {_set(BRIEF)}", lambda: rl.train("d", "run", BRIEF)
        ),
        Job("rl eval", "run", lambda: rl.evaluate("run")),
        Job("rl predict", "run --dataset d --out run.parquet", lambda: rl.predict("run", "d")),
        Job(
            "rl sweep",
            f"--dataset d --out rates --over learning_rate=0.003,0.006 {_set(BRIEF)}",
            lambda: rl.sweep("d", "rates", rates, BRIEF),
        ),
        Job("rl compare", "run rates", lambda: rl.compare(["run", "rates"])),
        Job(
            "rl simulate",
            f"run --dataset own --episodes {20 * scale}",
            lambda: rl.simulate("run", "own", episodes=20 * scale),
        ),
        Job(
            "rl train",
            f"--dataset wandered --out round {_set(spatial)}",
            lambda: rl.train("wandered", "round", spatial),
            variant="spatial",
        ),
        Job(
            "rl train",
            f"--out duel {_set(duel)}",
            lambda: rl.train(None, "duel", duel),
            variant="duel",
        ),
        Job("rl eval", "duel", lambda: rl.assess("duel"), grows=False, variant="duel"),
        Job("rl evolve", f"--out neat {_set(evolution)}", lambda: rl.evolve("neat", evolution)),
        Job("rl replay", "neat -g all", lambda: rl.replay("neat", generations="all")),
    ]


def sharing_jobs(repo: str) -> list[Job]:
    kinds = (
        ("rl", "run", rl.push_run, rl.pull_run),
        ("models", "twin", models.push_model, models.pull_model),
    )
    return [
        Job(f"{command} {verb}", arguments, call, grows=False)
        for command, x, push, pull in kinds
        for verb, arguments, call in (
            ("push", f"{x} --repo {repo}-{x}", partial(push, x, f"{repo}-{x}")),
            ("pull", f"{repo}-{x} --out {x}-copy", partial(pull, f"{repo}-{x}", f"{x}-copy")),
        )
    ]


def live_jobs(host: str, scale: int) -> list[Job]:
    steps, setup = 200 * scale, partial(ingest.Setup.load, host)
    return [
        Job("ingest recover", "", ingest.recover),
        Job("ingest doctor", f"--host {host}", lambda: ingest.doctor(setup()), grows=False),
        Job(
            "ingest trace",
            f"--host {host} --seconds 1",
            lambda: ingest.trace(Path("trace.json"), setup(), seconds=1),
            grows=False,
        ),
        Job(
            "ingest record",
            f"--host {host} --dataset live --policy random --steps {steps}",
            lambda: ingest.record("live", setup(), policy="random", steps=steps),
        ),
        Job(
            "rl play",
            f"run --host {host} --steps {steps} --no-correct-timing",
            lambda: rl.play("run", setup(), steps=steps, correct_timing=False),
        ),
    ]


def udp_jobs(scale: int) -> list[Job]:
    steps, demo = 1024 * scale, DEMO | {"episode_steps": 32 * scale}
    task = demo | {"task": "udp", "total_timesteps": steps}
    return [
        Job(
            "rl udp-play",
            f"--steps {steps} --record rooms {_set(demo)}",
            lambda: rl.play_udp(None, demo, steps=steps, record="rooms"),
        ),
        Job(
            "rl train",
            f"--out udp {_set(task)}",
            lambda: rl.train(None, "udp", task),
            variant="udp",
        ),
        Job("rl pause", "udp", lambda: rl.set_paused("udp", True), grows=False),
        Job("rl resume", "udp", lambda: rl.set_paused("udp", False), grows=False),
        Job(
            "models embed",
            "--dataset rooms --encoder dino --image-size 28",
            lambda: models.embed_dataset("rooms", encoder="dino", image_size=28),
        ),
        *_model_jobs("foresight", "rooms"),
    ]


TIMED_ELSEWHERE = ("rl campaign",)  # by campaign.py
# Timed until they say that they are ready. live.py and udp.py time their answers.
SERVERS = {
    "rl serve": "--port 0",
    "models udp-server": "foresight --port 0",
    "ingest udp-server": "--port 0",
    "ingest udp-game": "",
}
