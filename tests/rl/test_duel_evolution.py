"""Batches of games, `rl evolve`, its dataset, and `rl replay`. All share one compiled arena."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neat_peer import grown, peer_config, peer_network
from PIL import Image
from plain_duel import Game, play_networks
from playwright.sync_api import expect
from support import add, refused, run
from viewing import painted

import ranni_datasets as api
import ranni_rl
from ranni_rl.duel import run_folder as lineage
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.fitness import TERMS
from ranni_rl.duel.generation import initial_sides, next_generation
from ranni_rl.duel.matches import draw_matchups, play
from ranni_rl.duel.observations import INPUTS
from ranni_rl.duel.players import SCRIPTS, Players, network_shape, scripted
from ranni_rl.duel.replays import pick_generations
from ranni_rl.duel.rules import SIDES
from ranni_rl.neat.config import ACTIVATIONS
from ranni_rl.neat.network import build_networks

SMALL = {
    "population": 12,
    "rules.max_ticks": 300,
    "neat.max_hidden": 2,
    "hall_size": 2,
    "epsilon": 0.2,
}
CONFIG = EvolveConfig.parse(SMALL, "test")
RULES = CONFIG.rules
RUN = "fitness-1/run-1"


@pytest.fixture(scope="module", autouse=True)
def few_games():
    with pytest.MonkeyPatch.context() as patch:
        for name, size in {
            "evolve.SCORED_GAMES": 10,
            "generation.PROGRESS_GAMES": 4,
            "generation.PLAYOFF_GAMES": 1,
            "matches.PARALLEL_GAMES": 72,
            "matches.MIN_GAMES": 512,
            "matches.MIN_PLAYERS": 128,
        }.items():
            patch.setattr(f"ranni_rl.duel.{name}", size)
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evolved")
    ranni_rl.evolve(folder / "runs/duel", SMALL | {"generations": 4}, workspace=folder)
    return folder


@pytest.fixture
def evolved(finished, workspace):
    shutil.copytree(finished, workspace, dirs_exist_ok=True)


def sql(query, workspace=None):
    return [tuple(row.values()) for row in api.query(query, "duel", workspace)]


def test_a_batch_plays_the_games_that_neat_python_and_the_plain_arena_do():
    rng, shapes = np.random.default_rng(0), [network_shape(RULES, side) for side in SIDES]
    config = CONFIG.neat.model_copy(update={"add_node_prob": 0.5})
    genomes = [grown(shape, 40, 6, config).genomes for shape in shapes]
    sides = list(zip(genomes, shapes, strict=True))
    players = [Players(build_networks(*side), np.zeros(40, np.float32)) for side in sides]
    # More games than lanes, so that lanes are used again.
    matchups = draw_matchups(rng, RULES, *rng.integers(40, size=(2, 501)))
    matchups.start[3:5] = (matchups.start[:2] + 60).clip(200, 1000)
    ends, wounded = play(RULES, *players, matchups).ends, 0
    for game in range(0, 501, 25):
        networks = [
            peer_network(one, places[game], shape, peer_config(shape, 10))
            for (one, shape), places in zip(sides, matchups[:2], strict=True)
        ]
        plain = play_networks(RULES, *networks, matchups.start[:, game])
        for side in SIDES:
            ours, theirs = ends.fighter(side), getattr(plain, side)
            assert [x[game] for x in ours[:4]] == [theirs.x, theirs.y, theirs.angle, theirs.health]
        assert ends.ticks[game] == plain.ticks
        wounded += plain.margit.health < 300
    assert wounded >= 3


def test_the_scripts_do_what_their_names_say():
    places = np.array([[SCRIPTS.index(name) for name in ("idle", "random", "chase")], [0, 0, 0]])
    matchups = draw_matchups(np.random.default_rng(0), RULES, places[1], places[0])
    matchups.start[:] = np.float32([[600, 600, 0, 1100, 500, 30]]).T
    played = play(RULES, *(scripted(RULES, side, 2) for side in SIDES), matchups)
    idle, random, chase = played.presses[:, :, 1]
    assert not idle.any() and {*random.tolist()} - {0} <= {1 << bit for bit in range(9)}
    assert len(set(random)) > 7
    game = Game.begin(RULES, matchups.start[:, 2])
    while not game.over:
        distance, ahead, right = game.sense("margit")[10:13]
        within_reach = 100 * (1 + distance) / (1 - distance) < 120 + 50
        wishes = {"turn_right": right > 0.05, "turn_left": right < -0.05, "forward": ahead > 0}
        wishes["slash"] = within_reach
        game.tick(set(), {name for name, wanted in wishes.items() if wanted})
    assert played.ends.tarnished.health[2] == game.tarnished.health < 40 and chase.any()


def test_the_scripts_have_no_say_in_what_evolves(monkeypatch):
    usual = next_generation(CONFIG, initial_sides(CONFIG), 1)
    monkeypatch.setattr("ranni_rl.duel.generation.PROGRESS_GAMES", 3)
    other = next_generation(CONFIG, initial_sides(CONFIG), 1)
    np.testing.assert_equal(usual.sides, other.sides)


@pytest.mark.parametrize(
    ("step", "stop"),
    [("save_tree", KeyboardInterrupt), ("save_tree", SystemExit), ("add_episodes", SystemExit)],
)
def test_a_stopped_run_resumes_to_the_unbroken_one(finished, monkeypatch, step, stop):
    """SystemExit, which nothing handles, is a kill: before a checkpoint, or after a commit."""
    real = getattr(lineage, step)

    def failing(first, *others, **options):
        if step == "add_episodes" or first.generation < 3:
            real(first, *others, **options)
        if step == "add_episodes" or first.generation == 3:
            raise stop

    with monkeypatch.context() as patch, pytest.raises(stop):
        patch.setattr(lineage, step, failing)
        patch.setattr(lineage, "MAX_WAITING_GENERATIONS", 3)
        ranni_rl.evolve("runs/duel", SMALL | {"generations": 4})
    if stop is KeyboardInterrupt:
        assert sql("select max(generation) from games") == [(2,)]
    assert run("rl evolve --json")["generations"] == 4
    for name in (lineage.CHECKPOINT, lineage.PROGRESS):
        path = Path("runs/duel", RUN, name)
        assert path.read_bytes() == (finished / path).read_bytes()
    every_game = "select * exclude (run, episode_id) from games order by generation, game"
    assert sql(every_game) == sql(every_game, finished)
    assert sql("select count(*) from episodes") == sql("select count(*) from episodes", finished)


def test_runs_are_resumed_by_fitness_version_and_never_deleted(evolved, tmp_path, monkeypatch):
    Path("small.yaml").write_text(json.dumps(SMALL | {"generations": 1}))
    before = Path("runs/duel", RUN, lineage.CHECKPOINT).read_bytes()
    assert "population 12, not 13" in refused("rl evolve --population 13")
    assert "fitness.win 80.0, not 1.0" in refused("rl evolve --set fitness.win=1")
    reset = run("rl evolve --config small.yaml --reset --json")
    other = run("rl evolve --config small.yaml --set fitness.version=2 --json")
    resumed = run("rl evolve --generations 2 --json")
    assert [
        (Path(x["run"]).parts[2:], x["dataset"], x["generations"]) for x in (reset, other, resumed)
    ] == [
        (("fitness-1", "run-2"), "duel-2", 1),
        (("fitness-2", "run-1"), "duel-3", 1),
        (("fitness-1", "run-2"), "duel-2", 2),
    ]
    assert Path("runs/duel", RUN, lineage.CHECKPOINT).read_bytes() == before
    low, high = resumed["margit"]["overall"]["interval"]
    assert low < resumed["margit_win_rate"] < high and 0 <= resumed["tarnished_win_rate"] <= 1
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert "not in the workspace" in refused("rl evolve --out ../workspace/runs/duel")


def test_every_game_is_in_the_dataset_with_the_terms_of_its_fitness(evolved):
    assert sql("select count(*) from games where stage = 'league'") == [
        (4 * 2 * 12 * CONFIG.league_games,)
    ]
    history = Path("runs/duel", RUN, lineage.PROGRESS).read_text().splitlines()
    for side in SIDES:
        total = " + ".join(f"{side}_{term}" for term in TERMS)
        assert sql(f"select max(abs({total} - {side}_fitness)) < 0.05 from games") == [(True,)]
        ((best,),) = sql(f"""select max(mean) from (select avg({side}_fitness) as mean from games
            where generation = 4 and stage = 'league' and played_for = '{side}' group by {side})""")
        assert best == pytest.approx(json.loads(history[3])[side]["best_fitness"], abs=0.01)
    ends = sql("""select steps = ticks and arg_max(hero_hp - damage_taken, step) = tarnished_hp
        from games join episodes using (episode_id) join steps using (episode_id)
        group by episode_id, steps, ticks, tarnished_hp""")
    assert len(ends) >= 4 and set(ends) == {(True,)}
    assert run("datasets check --dataset duel --json")["damage"] == []


def test_all_games_can_be_kept_at_a_small_size():
    ranni_rl.evolve("duel", SMALL | {"generations": 1, "keep_all": True})
    ((games, kept),) = sql("select count(*), count(margit_presses) from games")
    assert games == kept and api.summarise("duel")["bytes"] < 1000 * games
    assert ranni_rl.replay("duel", game=f"1:{games - 1}").games == [f"1:{games - 1}"]


def test_games_follow_their_dataset_through_edits_and_the_hub(evolved, hub, tmp_path):
    count = "select count(*) from games"
    expected = api.query(count, "duel")
    add("duel", 1)
    api.merge(["duel", "duel"], "merged")
    api.filter_episodes("merged", "source = 'test'", into="few")
    api.collect_garbage(keep_last=1)
    api.push("few", "team/duel")
    api.pull("few", "team/duel", workspace=tmp_path / "colleague")
    assert api.query(count, "few", tmp_path / "colleague") == expected
    assert api.query("select count(*) from merged.games", ["duel", "merged"]) == expected


def test_replay_picks_games_as_flatten_ring_meant_to(evolved, monkeypatch):
    monkeypatch.setattr("ranni_rl.duel.replays.evolution_sections", lambda *_: [])

    def shown(options):
        return run(f"rl replay {options} --json")["games"]

    for options, numbers in [
        ("-g 2", "43"),
        ("-g 1 3", "321"),
        ("-g 1 4 2", "421"),
        ("-g 1,3", "31"),
        ("-g", "4321"),
    ]:
        assert "".join(name[0] for name in shown(f"{options} -b 1")) == numbers * 2
    best = sql("""select generation || ':' || game from games where generation = 4
        and list_has_all(['population', 'hall'], [tarnished_kind, margit_kind])
        order by margit_fitness desc, game limit 3""")
    assert shown(f"runs/duel/{RUN} -t margit -b 3 -g 1") == [name for (name,) in best]
    assert shown(f"--out runs/duel -p {best[1][0]} --gif fight.gif") == [best[1][0]]
    with Image.open("fight.gif") as gif:
        assert gif.n_frames > 20
    for options, cause in [
        ("-g 7 9", "has 1 to 4"), ("-g x", "takes N"), ("-b 0", "--best"),
        ("-t radahn", "tarnished or margit"), ("-p 9:9", "No kept game"), ("nowhere", "rl evolve"),
    ]:  # fmt: skip
        assert cause in refused(f"rl replay {options}")


def test_a_replay_replaces_only_its_own_page_and_gif(evolved, monkeypatch):
    monkeypatch.setattr("ranni_rl.duel.replays.evolution_sections", lambda *_: [])
    line, mine = "rl replay -g 1 -b 1", Path("mine")
    mine.write_text("mine")
    assert "--force" in refused(f"{line} --page new --gif mine")
    assert "--force" in refused(f"{line} --page mine --gif new")
    assert "two outputs" in refused(f"{line} --page new --gif new --force")
    populations = next(Path("runs").rglob("*.safetensors"))
    assert "input" in refused(f"{line} --page {populations} --force")
    assert mine.read_text() == "mine" and not Path("new").exists()
    run(f"{line} --page mine --force")
    run(f"{line} --page mine -t margit")
    assert "Tarnished against Margit" in mine.read_text()


@given(st.text("0123456789,- al²", max_size=8))
def test_any_choice_of_generations_is_newest_first_or_a_clear_error(text):
    try:
        chosen = pick_generations(text, 20)
    except api.RanniError:
        return
    assert chosen == sorted(set(chosen) & set(range(1, 21)), reverse=True) != []


def open_replay(page, **choices):
    """Paused, as it is for those who ask for less motion. Gives each game's two numbers."""
    written = ranni_rl.replay(choices.pop("run", "runs/duel"), trainer="margit", **choices)
    page.emulate_media(reduced_motion="reduce")
    page.goto(written.page.resolve().as_uri())
    expect(page.locator("#clock")).to_contain_text("/")
    return [name.split(":") for name in written.games]


def test_the_page_plays_scrubs_and_skips(evolved, browser_page):
    page = browser_page
    games = open_replay(page, best=2)
    for generation, game in games[:2]:
        ((ticks, health, fitness),) = sql(
            f"select ticks, tarnished_hp, margit_fitness from games "
            f"where generation = {generation} and game = {game}"
        )
        expect(page.locator("#result")).to_contain_text(f"Generation {generation}, game {game}.")
        opening = painted(page, "#arena")
        page.locator("#scrub").fill(str(ticks))
        expect(page.locator("#tarnished-hp")).to_have_text(f"{health} / 100")
        assert float(page.locator("#terms .total td").last.inner_text()) == pytest.approx(
            fitness, abs=0.06
        )
        assert (painted(page, "#arena") != opening).any()
        bar = np.array(Image.open(io.BytesIO(page.locator("#tarnished-bar").screenshot())))[8, 4:-4]
        filled, empty = ((bar[:, :3] == x).all(axis=1).mean() for x in ((99, 179, 237), 255))
        assert (filled, empty) == pytest.approx((health / 100, 1 - health / 100), abs=0.03)
        page.keyboard.press("Space")
    expect(page.locator("#games")).to_have_value("2")
    page.select_option("#speed", "0.1")
    page.press("#play", "Space")  # It presses the button, and skips no game.
    page.wait_for_function("scrub.value > 0")
    page.press("#play", "Space")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#games")).to_have_value("2")
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("document.documentElement.scrollWidth === 360")


def test_the_networks_are_those_of_the_generation_shown(evolved, browser_page):
    page, log = browser_page, Path("runs/duel", RUN, lineage.PROGRESS)
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    del rows[1]["margit"]["champion"], rows[3]["margit"]["champion"]  # as older runs are
    log.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    open_replay(page, best=1)
    links, sides = page.locator("#margit-network line title"), initial_sides(CONFIG)
    names = [*INPUTS, *RULES.buttons("margit")]
    for number in range(1, 5):
        sides = next_generation(CONFIG, sides, number).sides
        page.select_option("#games", str(4 - number))
        expect(page.locator("#champions")).to_have_text(f"The champions of generation {number}")
        if number == 2:
            expect(page.locator("#margit-network")).to_contain_text("was not stored")
            continue
        genome = sides["margit"].hall.take(0)
        nodes = [*names, *(ACTIVATIONS[x] for x in genome.activation[len(names) :])]
        ends = zip(genome.source[genome.enabled], genome.target[genome.enabled], strict=True)
        drawn = [text.partition(":")[0] for text in links.all_text_contents()]
        assert drawn == [f"{nodes[source]} to {nodes[target]}" for source, target in ends]


def test_one_generation_is_drawn_as_bars_of_its_values(browser_page):
    ranni_rl.evolve("one", SMALL | {"generations": 1})
    open_replay(browser_page, run="one", best=1)
    margit = json.loads(Path("one", RUN, lineage.PROGRESS).read_text())["margit"]
    read = "x => Chart.getChart(x).data.datasets.map(({ type, data }) => [type, data[0].y])"
    drawn = browser_page.locator("#fitness canvas").last.evaluate(read)
    assert drawn == [["bar", pytest.approx(margit["best_fitness"], rel=1e-5)]]


@pytest.mark.slow
def test_firefox_plays_the_games_and_draws_the_charts(evolved, firefox):
    written = ranni_rl.replay("runs/duel", trainer="margit", best=1)
    firefox.tab("navigate", url=written.page.resolve().as_uri(), wait="complete")
    firefox.wait_for("$('scrub').value > 0")
    firefox.drag("play", 0.5)
    firefox.wait_for("$('play').textContent === 'Play'")
    shown = firefox.evaluate("games.value")
    firefox.press(" ")
    firefox.wait_for(f"$('play').textContent === 'Pause' && $('games').value === '{shown}'")
    firefox.wait_for("$('margit-network').querySelector('line')")
    assert firefox.evaluate("Object.keys(Chart.instances).length") == 6
