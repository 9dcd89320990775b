"""Binary COPY into a urn column, and reading it back, with asyncpg."""

import asyncio

import asyncpg

ROWS = [("URN:Kafka:main:topic:orders", "Orders"), ("urn:kafka:main:topic:users#v2", "Users")]


async def main() -> None:
    db = await asyncpg.connect()
    # Both types travel as their text. With a pool, do this in its init function.
    for name in ("urn", "urn_prefix"):
        await db.set_builtin_type_codec(name, schema="public", codec_name="text")

    await db.copy_records_to_table("asset", columns=["resource", "title"], records=ROWS)

    query = "SELECT resource, title FROM asset WHERE resource <@ $1 ORDER BY resource"
    for resource, title in await db.fetch(query, "urn:kafka"):
        print(resource, title)
    await db.close()


asyncio.run(main())
