-- Which tables have idempotency keys, read from the system catalogs.

CREATE VIEW idem.key_indexes AS
SELECT i.indrelid::regclass AS target,
       i.indexrelid::regclass AS index,
       ARRAY(SELECT a.attname::text
             FROM pg_attribute a
             WHERE a.attrelid = i.indrelid AND a.attnum = ANY (used.numbers) AND a.attnum <> k.attnum
             ORDER BY array_position(used.numbers, a.attnum)) AS scope_columns,
       k.atttypid::regtype AS key_type,
       i.indisvalid AS built,
       NOT i.indimmediate AS is_deferrable,
       c.relispartition AS attached
FROM pg_attribute k
JOIN pg_index i ON i.indrelid = k.attrelid AND i.indisunique AND NOT i.indisexclusion
JOIN pg_class c ON c.oid = i.indexrelid AND c.relkind IN ('i', 'I')
JOIN pg_class t ON t.oid = i.indrelid AND t.relkind IN ('r', 'p')
-- pg_depend cannot tell the columns of an index's expressions from those of its predicate.
CROSS JOIN LATERAL (
    SELECT (i.indkey::smallint[])[0:i.indnkeyatts - 1]
        || ARRAY(SELECT m[1]::smallint FROM regexp_matches(i.indexprs::text, ':varattno (\d+)', 'g') m)
) AS used (numbers)
WHERE k.attname = 'idempotency_key' AND k.attnum = ANY (used.numbers);
COMMENT ON VIEW idem.key_indexes IS 'Internal: each unique index that holds an idempotency_key column';

CREATE VIEW idem.keyed_tables AS
SELECT target,
       scope_columns,
       key_type,
       EXISTS (SELECT FROM pg_attribute
               WHERE attrelid = target AND attname = 'idempotency_fingerprint'
                 AND atttypid = 'bytea'::regtype) AS fingerprint,
       bool_or(built AND NOT is_deferrable) AS valid
FROM idem.key_indexes
WHERE NOT attached
GROUP BY target, scope_columns, key_type;
COMMENT ON VIEW idem.keyed_tables IS 'The tables that have a unique index on idempotency_key';

-- They show nothing that the system catalogs do not.
GRANT SELECT ON idem.key_indexes, idem.keyed_tables TO PUBLIC;
