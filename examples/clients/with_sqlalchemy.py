"""idem with SQLAlchemy 2 and psycopg 3. It connects as the PG* environment variables say."""

import json
import uuid
from typing import Any

from sqlalchemy import create_engine, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.types import UserDefinedType


class Urn(UserDefinedType[str]):
    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "urn"


class Base(DeclarativeBase):
    pass


class Asset(Base):
    __tablename__ = "asset"

    id: Mapped[int] = mapped_column(primary_key=True)
    resource: Mapped[str] = mapped_column(Urn)
    title: Mapped[str]


def create_asset(session: Session, key: uuid.UUID, **fields: str) -> Asset:
    # ":data::jsonb" would not be seen as a parameter, hence CAST.
    call = text("SELECT * FROM idem.insert_or_return(NULL::asset, CAST(:data AS jsonb))")
    # On a retry the session may hold an older copy of the row.
    query = select(Asset).from_statement(call).execution_options(populate_existing=True)
    return session.scalars(
        query, {"data": json.dumps({**fields, "idempotency_key": str(key)})}
    ).one()


with Session(create_engine("postgresql+psycopg://")) as session:
    key = uuid.uuid4()
    for title in ("Orders", "Orders", "Refunds"):
        try:
            asset = create_asset(session, key, resource="URN:Kafka:main:topic:orders", title=title)
            session.commit()
            print("created", asset.id, asset.resource, asset.title)
        except DBAPIError as error:
            session.rollback()
            print("refused", getattr(error.orig, "sqlstate", None))

    session.add(Asset(resource="URN:Kafka:main:topic:users", title="Users"))
    session.commit()

    by_name = select(Asset).where(Asset.resource == "urn:KAFKA:main:topic:users")
    print("found", session.scalars(by_name).one().title)
    under = select(Asset).where(Asset.resource.bool_op("<@")("urn:kafka:main"))
    print("under", *(asset.resource for asset in session.scalars(under.order_by(Asset.resource))))
