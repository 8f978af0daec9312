"""A campaign's page: what the twin predicted in each round, beside what was played."""

from pathlib import Path

from ranni_datasets.ui.charts import Chart, Series
from ranni_datasets.ui.page import Section, Table, write_page
from ranni_rl.runs.campaign_record import REPORT, Campaign

_TERMS = (
    ("Twin", "The simulator that is fitted to the recordings so far. Policies train only there."),
    ("Predicted", "A run's wins in its own twin."),
    ("Played", "Its wins in the scored fights that followed, in which nothing is refilled."),
)


def write_report(campaign: Campaign, folder: Path) -> None:
    if (best := campaign.best) is None:
        return
    where = "the stand-in, which is NOT the game" if campaign.simulated else "the game"
    played = [x for x in campaign.rounds if x.interval]
    series = [
        Series(
            "predicted",
            [x.game_hours for x in campaign.rounds],
            [x.predicted_win_rate for x in campaign.rounds],
            *([x.predicted_interval[end] for x in campaign.rounds] for end in (0, 1)),
        ),
        Series(
            "played",
            [x.game_hours for x in played],
            [x.win_rate for x in played],
            *([x.interval and x.interval[end] for x in played] for end in (0, 1)),
            style="points",
        ),
    ]
    flattered = [
        f"The twin flatters {x.run}: it won fewer fights than predicted, by more than chance."
        for x in played[-1:]
        if x.interval and x.interval[1] < x.predicted_win_rate
    ]
    section = Section(
        "Wins",
        [
            f"{campaign.game_hours:.2f} of {campaign.budget_hours:g} game hours are used, as "
            f"{campaign.character} against {campaign.boss} in {where}. Intervals are 95%."
        ],
        Table(
            ("run", "game hours before it", "predicted", "played"),
            [(x.run, f"{x.game_hours:.2f}", x.predicted, x.played) for x in campaign.rounds],
        ),
        [Chart(series, "game hours before training", "wins", y_range=(0, 1), percent=True)],
        lead=f"The best run is {best.run}. Its twin predicts {best.predicted} wins.",
        warnings=flattered,
        terms=_TERMS,
    )
    write_page(folder / REPORT, f"Campaign {folder.resolve().name}", [section])
