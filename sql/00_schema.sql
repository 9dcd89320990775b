\echo Use "CREATE EXTENSION idem" to load this file. \quit

-- This script runs as a superuser, and others may have put objects in the schema it is installed in.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Made here, not by the control file, so that it does not belong to whoever installs the extension.
CREATE SCHEMA idem;
COMMENT ON SCHEMA idem IS 'Idempotent creates, the job graph and runs';
GRANT USAGE ON SCHEMA idem TO PUBLIC;

-- Marks a table or sequence to be dumped, and gives administrators what dump and restore need.
-- The end of the script drops it.
CREATE FUNCTION idem.keep_table(target regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    rights text := CASE (SELECT relkind FROM pg_class WHERE oid = target)
        WHEN 'S' THEN 'SELECT, UPDATE ON SEQUENCE'
        ELSE 'SELECT, INSERT, DELETE, TRUNCATE ON TABLE'
    END;
    installer regrole := (SELECT extowner FROM pg_extension WHERE extname = 'idem');
BEGIN
    PERFORM pg_extension_config_dump(target, '');
    EXECUTE format('GRANT %s %s TO pg_database_owner', rights, target);
    IF NOT pg_has_role(installer, 'pg_database_owner', 'USAGE') THEN
        EXECUTE format('GRANT %s %s TO %s', rights, target, installer);
    END IF;
END
$$;
