"""The dataset card: a README whose front matter tells `load_dataset` where the tables are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
from huggingface_hub import DatasetCardData

from ranni_datasets.hub.footage import FOOTAGE_SOURCES
from ranni_datasets.revision import Revision
from ranni_datasets.schema import SCHEMAS
from ranni_datasets.summary import summarise
from ranni_datasets.ui.console import format_cell

_FOOTAGE = (
    "Some episodes were read from videos, which `source_name`, `title` and `channel` credit. "
    "Their clips are here only where the licence allows it, or the publisher chose to add them."
)


def dataset_card(revision: Revision, repo: str, hub_paths: Mapping[str, str]) -> str:
    summary = summarise(revision)
    sources = [row | {"licence": row["licence"] or "not stated"} for row in summary["sources"]]
    configs = []
    for table in ("steps", "episodes"):
        paths = [hub_paths[getattr(shard, table).path] for shard in revision.manifest.shards]
        files = [{"split": "train", "path": paths}]
        configs.append({"config_name": table, "default": table == "steps", "data_files": files})
    # The Hub accepts only licence ids from its own list, so the terms themselves go in the table.
    stated = any(row["licence"] for row in summary["sources"])
    front_matter = DatasetCardData(
        license="other" if stated else "unknown",
        task_categories=["reinforcement-learning"],
        tags=["project-ranni", "elden-ring"],
        configs=configs,
        # Without it, `load_dataset` takes the first shard's columns, which may be an older set.
        dataset_info=[
            {"config_name": table, "features": [_feature(field) for field in schema]}
            for table, schema in SCHEMAS.items()
        ],
    )
    parts = [
        f"---\n{front_matter.to_yaml()}\n---",
        f"# {plain_markdown(revision.name)}",
        f"{summary['episodes']:,} episodes and {summary['steps']:,} steps, at revision "
        f"`{revision.id}`. Row t of `steps` is the observation before action t, that action, and "
        "what followed it. Unknown values are null. Suspect rows are kept and flagged.",
        f"```sh\ndatasets pull --dataset {revision.name} --repo {repo}\n```",
        "## Sources and licences",
        markdown_table(list(sources[0]), (row.values() for row in sources)),
        *[_FOOTAGE] * any(row["source"] in FOOTAGE_SOURCES for row in sources),
        "## Statistics",
        markdown_table(list(summary["columns"][0]), (row.values() for row in summary["columns"])),
    ]
    for table, schema in SCHEMAS.items():
        rows = ((field.name, str(field.type), field.metadata[b"doc"].decode()) for field in schema)
        parts += [f"## Schema of `{table}`", markdown_table(("column", "type", "meaning"), rows)]
    return "\n\n".join(parts) + "\n"


def _feature(field: pa.Field) -> dict[str, str]:
    if pa.types.is_list(field.type):
        return {"name": field.name, "list": str(field.type.value_type)}
    return {"name": field.name, "dtype": str(field.type)}


def markdown_table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    cells = ([plain_markdown(format_cell(x)) for x in row] for row in rows)
    lines = [header, ["---"] * len(header), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plain_markdown(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
