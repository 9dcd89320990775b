"""Binary COPY of a urn column, in and out, with psycopg 3."""

import psycopg

ROWS = [("URN:Kafka:main:topic:orders", "Orders"), ("urn:kafka:main:topic:users#v2", "Users")]

with psycopg.connect() as db, db.cursor() as cursor:
    # A urn travels as its text, so declare it as that.
    with cursor.copy("COPY asset (resource, title) FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["text", "text"])
        for row in ROWS:
            copy.write_row(row)

    with cursor.copy("COPY asset (resource, title) TO STDOUT (FORMAT binary)") as copy:
        copy.set_types(["text", "text"])
        for resource, title in copy.rows():
            print(resource, title)
