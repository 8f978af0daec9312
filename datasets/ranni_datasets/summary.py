"""What a revision holds, in figures."""

from typing import Any

from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.sql.database import row_objects
from ranni_datasets.storage.store import Workspace
from ranni_datasets.storage.views import quoted


def summarise(dataset: str | Revision, workspace: Workspace = None) -> dict[str, Any]:
    """Totals, a line for each source and licence, and statistics of each numeric column."""
    revision = open_dataset(dataset, workspace)
    connection = revision.duckdb()
    sources = connection.sql("""
        select source, boss, licence, count(*) as episodes, sum(steps) as steps,
            round(sum(steps / step_hz) / 60, 1) as minutes, sum(hits) as hits,
            sum(presses) as presses, sum(flagged_steps) as flagged_steps,
            list_sort(list_distinct(flatten(list(assumed)))) as assumed
        from episodes group by all order by episodes desc, source, boss, licence
    """)
    steps = connection.view("steps")
    numeric = [
        name for name, kind in zip(steps.columns, steps.types, strict=True)
        if kind.id not in ("varchar", "list")
    ]  # fmt: skip
    figures = ", ".join(
        f"{{'rows': count({name}), 'min': min({name}::double), 'mean': avg({name}::double), "
        f"'max': max({name}::double)}}"
        for name in map(quoted, numeric)
    )
    statistics = zip(numeric, steps.aggregate(figures).fetchall()[0], strict=True)
    return revision.totals() | {
        **revision.manifest.model_dump(include={"parent", "created", "message"}),
        "files": len(revision.manifest.files),
        "bytes": sum(file.bytes for file in revision.manifest.files),
        "sources": row_objects(sources),
        "columns": [{"column": name, **found} for name, found in statistics if found["rows"]],
        "extra_tables": [
            {"table": table, "rows": len(connection.sql(f"from {quoted(table)}"))}
            for table in revision.manifest.tables
        ],
    }
