"""Add the contract status table, seeded in English, Spanish, Portuguese and French."""

import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ACTIVE = (
    "active, connected, current, in service, live, open, reconnected",
    "activo, activa, alta, de alta, conectado, conectada, en servicio, en vigor, habilitado, "
    "habilitada, reconectado, reconectada, vigente",
    "ativo, ativa, em vigor, ligado, ligada, religado, religada",
    "actif, en cours, en service, en vigueur, raccordé, raccordée, rétabli, rétablie",
)
INACTIVE = (
    "cancelled, canceled, closed, cut off, deactivated, disconnected, ended, expired, inactive, "
    "moved out, no contract, none, suspended, terminated",
    "anulado, anulada, baja, de baja, dado de baja, dada de baja, cancelado, cancelada, cerrado, "
    "cerrada, cortado, cortada, desconectado, desconectada, finalizado, finalizada, inactivo, "
    "inactiva, rescindido, rescindida, retirado, retirada, sin contrato, suspendido, suspendida",
    "baixa, baixado, baixada, cessado, cessada, desativado, desativada, desligado, desligada, "
    "encerrado, encerrada, inativo, inativa, sem contrato, suspenso, suspensa",
    "annulé, annulée, clos, clôturé, clôturée, coupé, coupée, fermé, fermée, hors service, "
    "inactif, résilié, résiliée, sans contrat, suspendu, suspendue, terminé, terminée",
)


def upgrade() -> None:
    table = op.create_table(
        "contract_statuses",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("key", name="contract_statuses_pkey"),
    )
    op.bulk_insert(
        table,
        [
            {"key": _build_key(status), "status": status, "active": active}
            for active, languages in ((True, ACTIVE), (False, INACTIVE))
            for statuses in languages
            for status in statuses.split(", ")
        ],
    )
    # Cached scores and summaries used the English statuses only.
    op.execute(
        "INSERT INTO data_changes SELECT 'customers', '0001-01-01', 1 "
        "WHERE EXISTS (SELECT FROM customers) "
        "ON CONFLICT (record, effective_on) DO UPDATE SET writes = data_changes.writes + 1"
    )


def _build_key(status: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", status)))
