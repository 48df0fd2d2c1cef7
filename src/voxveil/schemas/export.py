"""Writes each table's schema and suite as JSON: python -m voxveil.schemas.export FOLDER."""

import json
import sys
from pathlib import Path

from voxveil.schemas import audit_cache, audit_tables, keyword_tables, praka_tables, tables
from voxveil.schemas.table import Table


def exported_files() -> dict[str, str]:
    documents = {}
    modules = tables, audit_tables, audit_cache, keyword_tables, praka_tables
    defined = (vars(module).values() for module in modules)
    for table in (value for values in defined for value in values if isinstance(value, Table)):
        documents[f"{table.name}.schema.json"] = {
            "table": table.name,
            "format": table.version,
            "columns": [
                {"name": field.name, "type": str(field.type), "nullable": field.nullable}
                for field in table.schema
            ],
        }
        expectations = table.suite.to_json_dict()["expectations"]
        documents[f"{table.name}.suite.json"] = {"name": table.name, "expectations": expectations}
    return {name: json.dumps(body, indent=2) + "\n" for name, body in documents.items()}


if __name__ == "__main__":
    for name, text in exported_files().items():
        (Path(sys.argv[1]) / name).write_text(text, encoding="utf-8")
