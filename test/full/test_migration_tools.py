"""The migration of examples/api under psql, Alembic and sqitch."""

import re

import pytest

from client_tools import client_program
from harness.process import ROOT, run

API = ROOT / "examples/api"


class Psql:
    def __init__(self, database):
        self.database = database

    def script(self, name):
        options = ["-X", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        self.database.run("psql", *options, "--file", API / name)

    def apply(self):
        self.script("add_keys.sql")

    def revert(self):
        self.script("remove_keys.sql")

    def forget(self):
        """Makes the tool run the migration again, as after it was applied by hand."""


class Alembic(Psql):
    def alembic(self, *arguments):
        environment = {**self.database.environment(), "PYTHONDONTWRITEBYTECODE": "1"}
        run([client_program("alembic"), *arguments], cwd=API / "alembic", env=environment)

    def apply(self):
        self.alembic("upgrade", "head")

    def revert(self):
        self.alembic("downgrade", "base")

    def forget(self):
        self.alembic("stamp", "base")


class Sqitch(Psql):
    def sqitch(self, *arguments):
        user = {"SQITCH_FULLNAME": "test", "SQITCH_EMAIL": "test@example.invalid"}
        environment = {**self.database.environment(), **user}
        run(["sqitch", *arguments], cwd=API / "sqitch", env=environment)

    def apply(self):
        self.sqitch("deploy", "--verify")

    def revert(self):
        self.sqitch("revert", "-y")

    def forget(self):
        self.sqitch("revert", "-y", "--log-only")


def definitions(database):
    dump = database.run("pg_dump", "--schema-only", "--table=public.*", "--exclude-table=alembic_*")
    return re.sub(r"(?m)^\\(un)?restrict .*", "", dump)  # these lines hold a random key


def create_organization(database):
    return database.psql("""
        SELECT id FROM idem.insert_or_return(NULL::organization, jsonb_build_object(
            'id', gen_random_uuid(), 'name', 'Acme',
            'idempotency_key', idem.derive_key('acme')))""")


@pytest.mark.parametrize("tool_class", [Psql, Alembic, Sqitch])
def test_applied_twice_reverted_and_applied_again(make_database, tool_class):
    database = make_database(extension=False)
    database.psql((API / "schema.sql").read_text())
    tool = tool_class(database)
    before = definitions(database)

    tool.apply()
    after = definitions(database)
    first = create_organization(database)
    assert database.psql("SELECT count(*) FROM idem.keyed_tables WHERE valid") == "6"

    tool.apply()
    tool.forget()
    tool.apply()
    assert definitions(database) == after
    assert create_organization(database) == first

    tool.revert()
    assert definitions(database) == before
    assert database.psql("SELECT id FROM organization") == first

    tool.apply()
    assert definitions(database) == after
    assert create_organization(database) == create_organization(database) != first
