-- Works out the statements that add keys to a table or take them off. All of it runs as the caller.

CREATE FUNCTION idem.table_and_partitions(target regclass) RETURNS SETOF regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', target);
    END IF;
    RETURN NEXT target;
    RETURN QUERY SELECT relid FROM pg_partition_tree(target) WHERE level > 0 ORDER BY level, relid::text;
END
$$;
COMMENT ON FUNCTION idem.table_and_partitions IS 'Internal: a table, then all its partitions';

CREATE FUNCTION idem.check_key_scope(target regclass, scope_columns text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    unknown text;
    needed text[];
BEGIN
    SELECT array_agg(DISTINCT a.attname::text) INTO needed
    FROM idem.table_and_partitions(target) AS member
    JOIN pg_partitioned_table p ON p.partrelid = member
    CROSS JOIN unnest(p.partattrs::smallint[]) AS number
    LEFT JOIN pg_attribute a ON a.attrelid = member AND a.attnum = number
    WHERE a.attname IS DISTINCT FROM 'idempotency_key';

    IF (SELECT count(DISTINCT name) FROM unnest(scope_columns) AS name WHERE name <> 'idempotency_key')
        <> cardinality(scope_columns) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'scope_columns must be different columns other than idempotency_key';
    END IF;

    SELECT name INTO unknown FROM unnest(scope_columns) AS name
    WHERE NOT EXISTS (SELECT FROM pg_attribute
                      WHERE attrelid = target AND attname = name AND attnum > 0 AND NOT attisdropped);
    IF FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', unknown, target);
    ELSIF array_position(needed, NULL) IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('table %s is partitioned by an expression, so it can have no unique index', target),
            HINT = 'Use idem.begin_request() for it.';
    ELSIF NOT needed <@ scope_columns THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('scope_columns must hold the partition key of table %s', target),
            DETAIL = 'A key is unique only within a partition, so a retry must repeat these values too.',
            HINT = format('Pass scope_columns => %L.', scope_columns || ARRAY(
                SELECT name FROM unnest(needed) AS name WHERE name <> ALL (scope_columns)));
    END IF;
END
$$;
COMMENT ON FUNCTION idem.check_key_scope IS 'Internal: refuses scope columns that cannot be indexed';

CREATE FUNCTION idem.column_addition(target regclass, name text, type regtype) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    actual regtype := (SELECT atttypid FROM pg_attribute WHERE attrelid = target AND attname = name);
BEGIN
    IF actual = type THEN
        RETURN NULL;
    ELSIF actual IS NOT NULL THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column %s of table %s has type %s, not %s', name, target, actual, type),
            HINT = CASE name WHEN 'idempotency_key' THEN format('Pass key_type => %L.', actual)
                             ELSE 'Rename that column.' END;
    ELSIF (SELECT typtype FROM pg_type WHERE oid = type) = 'd' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('adding a column of domain %s could rewrite table %s', type, target),
            HINT = 'Pass the domain''s base type, or add the column yourself first.';
    END IF;
    -- Qualified even in pg_catalog, since the statement runs under the caller's search_path.
    RETURN (SELECT format('ADD COLUMN IF NOT EXISTS %I %s.%I', name, typnamespace::regnamespace, typname)
            FROM pg_type WHERE oid = type);
END
$$;
COMMENT ON FUNCTION idem.column_addition IS 'Internal: the clause that adds a column, or NULL if it is there';

CREATE FUNCTION idem.key_index_name(target regclass, taken text[], freed regclass[]) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stem text;
    schema oid;
    name text;
    number integer := 0;
BEGIN
    SELECT relname, relnamespace INTO stem, schema FROM pg_class WHERE oid = target;
    LOOP
        name := concat(stem, '_idempotency_key_idx', nullif(number, 0));
        IF name <> name::name::text THEN
            stem := left(stem, -1);
        ELSIF name = ANY (taken) OR EXISTS (
            SELECT FROM pg_class WHERE relnamespace = schema AND relname = name AND oid <> ALL (freed)
        ) THEN
            number := number + 1;
        ELSE
            RETURN name;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idem.key_index_name IS 'Internal: a free name for a table''s key index';

CREATE FUNCTION idem.has_key_index(target regclass, scope_columns text[]) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    other idem.key_indexes;
BEGIN
    SELECT * INTO other FROM idem.key_indexes k
    WHERE k.target = has_key_index.target AND k.built AND (k.is_deferrable OR NOT (
        k.scope_columns @> has_key_index.scope_columns AND k.scope_columns <@ has_key_index.scope_columns));
    IF FOUND THEN
        RAISE invalid_column_reference USING
            MESSAGE = format('table %s already has another unique index on idempotency_key', target),
            DETAIL = CASE WHEN other.is_deferrable THEN format('Index %s is deferrable.', other.index)
                          ELSE format('Index %s has scope_columns %L.', other.index, other.scope_columns) END,
            HINT = 'Drop it with idem.disable_keys() first.';
    END IF;
    RETURN EXISTS (SELECT FROM idem.key_indexes k WHERE k.target = has_key_index.target AND k.built);
END
$$;
COMMENT ON FUNCTION idem.has_key_index IS 'Internal: whether a table has that key index; another one is an error';

-- A partitioned table's index cannot be built concurrently. But it adopts the indexes that its
-- partitions already have, so those are built first, and it then has nothing left to read.
CREATE FUNCTION idem.key_index_steps(target regclass, scope_columns text[], live boolean)
RETURNS TABLE (statement text, summary text, blocks_writes boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The key comes first: under row security, a comparison of enums cannot start an index scan.
    columns text := (SELECT string_agg(quote_ident(name), ', ')
                     FROM unnest('idempotency_key'::text || scope_columns) AS name);
    definition text := format('(%s) WHERE (idempotency_key IS NOT NULL)', columns);
    members regclass[] := ARRAY(SELECT idem.table_and_partitions(target));
    invalid regclass[] := ARRAY(SELECT k.index FROM idem.key_indexes k
                                WHERE k.target = ANY (members) AND NOT k.built AND NOT k.attached
                                ORDER BY k.index::text);
    complete boolean := idem.has_key_index(target, scope_columns);
    names text[] := '{}';
    relation regclass;
BEGIN
    FOR relation, blocks_writes IN
        SELECT oid, NOT live OR relkind = 'I' FROM unnest(invalid) AS i JOIN pg_class ON oid = i
    LOOP
        statement := format('DROP INDEX %s%s', CASE WHEN NOT blocks_writes THEN 'CONCURRENTLY ' END, relation);
        summary := format('dropped invalid index %s', relation);
        RETURN NEXT;
    END LOOP;

    FOR relation, blocks_writes IN
        SELECT member, NOT live OR c.relkind = 'p'
        FROM unnest(members) AS member JOIN pg_class c ON c.oid = member
        WHERE NOT complete AND (member = key_index_steps.target OR (live AND c.relkind = 'r' AND NOT EXISTS (
            SELECT FROM idem.key_indexes k
            WHERE k.target = member AND k.built AND right(pg_get_indexdef(k.index), length(definition)) = definition
              AND (NOT k.attached OR pg_partition_root(k.index) <> ALL (invalid)))))
        ORDER BY member = key_index_steps.target, member::text
    LOOP
        names := idem.key_index_name(relation, names, invalid) || names;
        statement := format('CREATE UNIQUE INDEX %s%I ON %s %s',
                            CASE WHEN NOT blocks_writes THEN 'CONCURRENTLY ' END, names[1], relation, definition);
        summary := format('created unique index %I on (%s)', names[1], columns);
        IF cardinality(members) > 1 AND scope_columns <> '{}' THEN
            summary := summary || '; a retry must repeat the partition key';
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idem.key_index_steps IS 'Internal: what is left to do for a table''s key index';

CREATE FUNCTION idem.enable_keys_steps(
    target regclass, scope_columns text[], key_type regtype, fingerprint boolean, live boolean
) RETURNS TABLE (statement text, summary text, blocks_writes boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF num_nulls(target, scope_columns, key_type, fingerprint) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'arguments must not be null';
    END IF;
    PERFORM idem.check_key_scope(target, scope_columns);

    RETURN QUERY
    SELECT format('ALTER TABLE %s %s', target, string_agg(clause, ', ')),
           string_agg(format('added column %s %s', name, type), ', '),
           true
    FROM (VALUES ('idempotency_key', key_type, true),
                 ('idempotency_fingerprint', 'bytea', fingerprint)) AS c (name, type, wanted),
         LATERAL (SELECT idem.column_addition(target, name, type) WHERE wanted) AS addition (clause)
    WHERE clause IS NOT NULL
    HAVING count(*) > 0;

    RETURN QUERY SELECT * FROM idem.key_index_steps(target, scope_columns, live);
END
$$;
COMMENT ON FUNCTION idem.enable_keys_steps IS 'Internal: what is left to do to give a table keys';

CREATE FUNCTION idem.disable_keys_steps(target regclass, drop_columns boolean)
RETURNS TABLE (statement text, summary text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF num_nulls(target, drop_columns) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'arguments must not be null';
    ELSIF EXISTS (SELECT FROM idem.key_indexes k JOIN pg_index i ON i.indexrelid = k.index
                  WHERE k.target = disable_keys_steps.target AND i.indisprimary) THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('idempotency_key is part of the primary key of table %s', target);
    END IF;

    RETURN QUERY
    SELECT CASE WHEN c.conname IS NULL THEN format('DROP INDEX %s', k.index)
                ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', k.target, c.conname) END,
           format('dropped index %s', k.index)
    FROM idem.table_and_partitions(disable_keys_steps.target) AS member
    JOIN idem.key_indexes k ON k.target = member
    LEFT JOIN pg_constraint c ON c.conindid = k.index AND c.contype = 'u'
    WHERE NOT k.attached OR k.target = disable_keys_steps.target
    ORDER BY k.index::text;

    RETURN QUERY
    SELECT format('ALTER TABLE %s DROP COLUMN %I', target, attname), format('dropped column %s', attname)
    FROM pg_attribute
    WHERE drop_columns AND attrelid = target AND (attname = 'idempotency_key'
        OR (attname = 'idempotency_fingerprint' AND atttypid = 'bytea'::regtype))
    ORDER BY attnum;
END
$$;
COMMENT ON FUNCTION idem.disable_keys_steps IS 'Internal: what is left to do to take keys off a table';

CREATE FUNCTION idem.migration_summary(target regclass, done text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s: %s', target, coalesce(array_to_string(done, ', '), 'nothing to do'))
$$;
COMMENT ON FUNCTION idem.migration_summary IS 'Internal: says what a migration did';
