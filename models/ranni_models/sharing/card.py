"""The README of a model repository: what it learned from, its config, and its verdict."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from huggingface_hub import ModelCardData

from ranni_datasets.catalog import catalog_entry
from ranni_datasets.sharing.card import markdown_table, plain_markdown
from ranni_datasets.storage.store import Store, Workspace
from ranni_models.artifacts.provenance import Provenance


class Judgement(NamedTuple):
    notes: Sequence[str]
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


def model_card(
    repo: str,
    kind: str,
    stored: Mapping[str, Any],
    judgements: Sequence[Judgement],
    workspace: Workspace,
) -> str:
    """`stored` is the `run.json` or `model.json` that is shared."""
    provenance = stored["provenance"] and Provenance.parse(stored["provenance"], "The provenance")
    command = "rl" if kind == "run" else "models"
    front_matter = ModelCardData(
        library_name="project-ranni",
        pipeline_tag="reinforcement-learning" if kind == "run" else None,
        tags=["project-ranni", "elden-ring", kind],
    )
    parts = [
        f"---\n{front_matter.to_yaml()}\n---",
        f"# {plain_markdown(repo)}",
        f"A {kind if kind in ('run', 'twin', 'clone') else f'{kind} model'} of Project Ranni.",
        f"```sh\n{command} pull {repo} --out {repo.rpartition('/')[2]}\n```",
    ]
    if names := ", ".join(stored.get("own_code", ())):
        parts += [f"It uses its author's own code, which is not here: {plain_markdown(names)}."]
    if provenance:
        parts += ["## Data", markdown_table(("", ""), _data_rows(provenance, workspace))]
    parts += ["## Verdict", *["It has not been judged."] * (not judgements)]
    for judgement in judgements:
        parts += [*map(plain_markdown, judgement.notes), markdown_table(*judgement[1:])]
    if config := stored.get("config"):
        rows = [(key, json.dumps(x, ensure_ascii=False)) for key, x in config.items()]
        parts += ["## Config", markdown_table(("key", "value"), rows)]
    return "\n\n".join(parts) + "\n"


def _data_rows(provenance: Provenance, workspace: Workspace) -> list[tuple[str, Any]]:
    store = Store(workspace)
    is_here = provenance.revision in store.revision_ids(provenance.dataset)
    repo = is_here and catalog_entry(store.workspace, provenance.dataset).repo
    kind = "SIMULATED" if provenance.simulated else "real"
    return [
        ("dataset", provenance.dataset),
        *[("its repository", repo)] * bool(repo),
        ("revision", provenance.revision),
        ("fitted to", f"{len(provenance.fitted_episodes):,} {kind} episodes"),
        ("fold held out", "none" if provenance.test_fold is None else provenance.test_fold),
        ("boss", provenance.boss),
        ("steps a second", provenance.step_hz),
    ]
