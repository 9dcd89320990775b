"""Moving from the oldest supported server to the newest keeps data, indexes and partitions."""

from contextlib import closing

import pytest
from workload import check_work_goes_on, contents, create_roles, populate

from harness.cluster import SUPERUSER, empty_cluster, running_cluster
from harness.database import OWNER, Database
from harness.installation import VERSIONS, on_conda_server

INDEXED_URNS = """
    CREATE TABLE hashed (id urn PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO hashed SELECT 'urn:ex:' || n % 7 || ':' || n FROM generate_series(1, 5000) AS n;
"""
FIND_EACH_URN = """
    SELECT count((SELECT id FROM hashed WHERE id = ('urn:ex:' || n % 7 || ':' || n)::urn))
    FROM generate_series(1, 5000) AS n
"""


@pytest.fixture(scope="module")
def servers():
    with on_conda_server(VERSIONS[0]) as oldest, on_conda_server(VERSIONS[-1]) as newest:
        yield oldest, newest


def with_empty_database(cluster, extension):
    cluster.create_database("app", OWNER, extension=extension)
    create_roles(cluster)
    return Database(cluster, "app")


def by_pg_upgrade(old, new):
    old.stop()
    new.initialize("--no-data-checksums")
    new.run_as_server(
        "pg_upgrade",
        "--no-sync",
        f"--username={SUPERUSER}",
        f"--old-bindir={old.installation.bindir}",
        f"--old-datadir={old.data}",
        f"--new-datadir={new.data}",
    )
    new.start()


def by_dump(old, new):
    new.initialize()
    new.start()
    dump = new.run("pg_dump", old.conninfo("app"))
    with_empty_database(new, extension=False).psql(dump, SUPERUSER)


@pytest.mark.parametrize("upgrade", [by_pg_upgrade, by_dump])
def test_an_upgrade_keeps_everything(servers, upgrade):
    oldest, newest = servers
    with running_cluster(oldest) as old, empty_cluster(newest) as new:
        database = with_empty_database(old, extension=True)
        token = populate(database)
        database.psql(INDEXED_URNS)
        before = contents(database)

        upgrade(old, new)

        with closing(Database(new, "app")) as database:
            assert contents(database) == before
            assert database.psql(FIND_EACH_URN) == "5000"
            check = ["--install-missing", "--heapallindexed", "--parent-check"]
            database.run("pg_amcheck", *check, role=SUPERUSER)
            check_work_goes_on(database, token)
