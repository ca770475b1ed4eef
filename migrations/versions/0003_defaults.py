"""The findings and the oracle rules that an installation starts with."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

FINDINGS = {
    "MT": [
        *("mt", "meter tampering", "manipulated equipment"),
        "connection of manipulated measuring equipment",
    ],
    "BM": [
        *("bm", "bypassed meter", "bypassing meters", "consumption without contract"),
        *("voltage bridge", "erroneous parameterization"),
    ],
    "FB": [
        *("fb", "fault", "faults", "broken meter", "broken meters"),
        *("wrong reading", "wrong readings", "wrong pressure"),
        *("faulty transformer", "faulty transformers"),
        "inappropriate equipment for the installation",
        "meter replacement without authorization",
    ],
}
RULES = {"consumption": ["consumption"], "risk": ["neighbourhood", "socio-economic"]}


def upgrade() -> None:
    op.bulk_insert(
        sa.table("findings", sa.column("finding"), sa.column("ntl_type")),
        [{"finding": one, "ntl_type": kind} for kind, some in FINDINGS.items() for one in some],
    )
    op.bulk_insert(
        sa.table("oracle_rules", sa.column("name"), sa.column("rule", sa.JSON)),
        [{"name": name, "rule": {"name": name, "families": of}} for name, of in RULES.items()],
    )
