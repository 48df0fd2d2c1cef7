"""Great Expectations, imported on first use because that takes seconds."""

import functools
import threading
from typing import Any

import pyarrow as pa

from voxveil.schemas.rules import Rule

# Validations that run at once give wrong verdicts.
_ONE_AT_A_TIME = threading.Lock()


def build_suite(name: str, rules: dict[str, list[Rule]], may_be_empty: bool) -> Any:
    import great_expectations as gx
    from great_expectations.expectations.row_conditions import Column

    checks = [
        gx.expectations.ExpectTableColumnsToMatchOrderedList(
            column_list=list(rules), description="it must have the schema's columns"
        )
    ]
    if not may_be_empty:
        checks.append(
            gx.expectations.ExpectTableRowCountToBeBetween(
                min_value=1, description="it must have a row"
            )
        )
    for column, column_rules in rules.items():
        for rule in column_rules:
            arguments = dict(rule.arguments, description=f"column {column} {rule.description}")
            if rule.only_when:
                other, value = rule.only_when
                arguments["row_condition"] = Column(other) == value
            checks.append(getattr(gx.expectations, rule.expectation)(column=column, **arguments))
    return gx.ExpectationSuite(name=name, expectations=checks)


def violations(suite: Any, table: pa.Table) -> list[str]:
    """The broken rules in words. No cell is quoted: cells are private."""
    with _ONE_AT_A_TIME:
        batch = _batch_definition().get_batch({"dataframe": table.to_pandas()})
        outcome = batch.validate(suite, result_format="BOOLEAN_ONLY")
    return [check.expectation_config.description for check in outcome.results if not check.success]


@functools.cache
def _batch_definition() -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    source = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("voxveil")
    return source.add_dataframe_asset("table").add_batch_definition_whole_dataframe("whole")
