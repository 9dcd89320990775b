"""Give the API's tables idempotency keys."""

from pathlib import Path

from alembic import op

revision = "add_keys"
down_revision = None

SCRIPTS = Path(__file__).resolve().parents[2]


def upgrade() -> None:
    op.execute((SCRIPTS / "add_keys.sql").read_text())


def downgrade() -> None:
    op.execute((SCRIPTS / "remove_keys.sql").read_text())
