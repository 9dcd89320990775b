-- The types urn and urn_prefix, and their casts.
--
-- Others may be able to create objects in the extension's schema.  So every name is qualified,
-- every call matches its function's argument types exactly, and nothing is replaced.

CREATE TYPE @extschema@.urn;
CREATE TYPE @extschema@.urn_prefix;

CREATE FUNCTION @extschema@.urn_in(cstring, oid, integer) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_in(cstring, oid, integer) IS 'Internal: text input';

CREATE FUNCTION @extschema@.urn_out(@extschema@.urn) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_out(@extschema@.urn) IS 'Internal: text output';

CREATE FUNCTION @extschema@.urn_recv(internal, oid, integer) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_recv(internal, oid, integer) IS 'Internal: binary input';

CREATE FUNCTION @extschema@.urn_send(@extschema@.urn) RETURNS bytea
    AS 'MODULE_PATHNAME', 'urn_to_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_send(@extschema@.urn) IS 'Internal: binary output';

CREATE FUNCTION @extschema@.urn_typmod_in(cstring[]) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_typmod_in(cstring[]) IS 'Internal: reads a profile';

CREATE FUNCTION @extschema@.urn_typmod_out(integer) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_typmod_out(integer) IS 'Internal: prints a profile';

CREATE FUNCTION @extschema@.urn_analyze(internal) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_analyze(internal) IS 'Internal: counts prefixes for ANALYZE';

CREATE TYPE @extschema@.urn (
    INPUT = @extschema@.urn_in,
    OUTPUT = @extschema@.urn_out,
    RECEIVE = @extschema@.urn_recv,
    SEND = @extschema@.urn_send,
    TYPMOD_IN = @extschema@.urn_typmod_in,
    TYPMOD_OUT = @extschema@.urn_typmod_out,
    ANALYZE = @extschema@.urn_analyze,
    STORAGE = extended
);
COMMENT ON TYPE @extschema@.urn IS 'A uniform resource name (RFC 8141), or the same after "orn:"';

CREATE FUNCTION @extschema@.urn_prefix_in(cstring) RETURNS @extschema@.urn_prefix
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_in(cstring) IS 'Internal: text input';

CREATE FUNCTION @extschema@.urn_prefix_out(@extschema@.urn_prefix) RETURNS cstring
    AS 'MODULE_PATHNAME', 'urn_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_out(@extschema@.urn_prefix) IS 'Internal: text output';

CREATE FUNCTION @extschema@.urn_prefix_recv(internal) RETURNS @extschema@.urn_prefix
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_recv(internal) IS 'Internal: binary input';

CREATE FUNCTION @extschema@.urn_prefix_send(@extschema@.urn_prefix) RETURNS bytea
    AS 'MODULE_PATHNAME', 'urn_to_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_send(@extschema@.urn_prefix)
    IS 'Internal: binary output';

CREATE TYPE @extschema@.urn_prefix (
    INPUT = @extschema@.urn_prefix_in,
    OUTPUT = @extschema@.urn_prefix_out,
    RECEIVE = @extschema@.urn_prefix_recv,
    SEND = @extschema@.urn_prefix_send,
    ANALYZE = @extschema@.urn_analyze,
    STORAGE = extended
);
COMMENT ON TYPE @extschema@.urn_prefix IS 'The leading segments of a URN';

CREATE FUNCTION @extschema@.urn_apply_profile(@extschema@.urn, integer) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_apply_profile(@extschema@.urn, integer)
    IS 'Internal: checks a type modifier';

CREATE CAST (@extschema@.urn AS @extschema@.urn)
    WITH FUNCTION @extschema@.urn_apply_profile(@extschema@.urn, integer) AS IMPLICIT;
COMMENT ON CAST (@extschema@.urn AS @extschema@.urn) IS 'Checks a profile';

-- Implicit, so that a driver that binds every string as varchar can insert, and use an index.
CREATE FUNCTION @extschema@.urn_from_text(text) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_from_text(text) IS 'Internal: cast';

CREATE CAST (text AS @extschema@.urn)
    WITH FUNCTION @extschema@.urn_from_text(text) AS IMPLICIT;
COMMENT ON CAST (text AS @extschema@.urn) IS 'Parses the text';

CREATE CAST (varchar AS @extschema@.urn)
    WITH FUNCTION @extschema@.urn_from_text(text) AS IMPLICIT;
COMMENT ON CAST (varchar AS @extschema@.urn) IS 'Parses the text';

CREATE FUNCTION @extschema@.urn_prefix_from_text(text) RETURNS @extschema@.urn_prefix
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_from_text(text) IS 'Internal: cast';

CREATE CAST (text AS @extschema@.urn_prefix)
    WITH FUNCTION @extschema@.urn_prefix_from_text(text) AS IMPLICIT;
COMMENT ON CAST (text AS @extschema@.urn_prefix) IS 'Parses the text';

CREATE CAST (varchar AS @extschema@.urn_prefix)
    WITH FUNCTION @extschema@.urn_prefix_from_text(text) AS IMPLICIT;
COMMENT ON CAST (varchar AS @extschema@.urn_prefix) IS 'Parses the text';

CREATE FUNCTION @extschema@.urn_to_text(@extschema@.urn) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_to_text(@extschema@.urn) IS 'Internal: cast';

CREATE CAST (@extschema@.urn AS text)
    WITH FUNCTION @extschema@.urn_to_text(@extschema@.urn) AS ASSIGNMENT;
COMMENT ON CAST (@extschema@.urn AS text) IS 'The normal form';

CREATE CAST (@extschema@.urn AS varchar)
    WITH FUNCTION @extschema@.urn_to_text(@extschema@.urn) AS ASSIGNMENT;
COMMENT ON CAST (@extschema@.urn AS varchar) IS 'The normal form';

CREATE FUNCTION @extschema@.urn_to_text(@extschema@.urn_prefix) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_to_text(@extschema@.urn_prefix) IS 'Internal: cast';

CREATE CAST (@extschema@.urn_prefix AS text)
    WITH FUNCTION @extschema@.urn_to_text(@extschema@.urn_prefix) AS ASSIGNMENT;
COMMENT ON CAST (@extschema@.urn_prefix AS text) IS 'The normal form';

CREATE CAST (@extschema@.urn_prefix AS varchar)
    WITH FUNCTION @extschema@.urn_to_text(@extschema@.urn_prefix) AS ASSIGNMENT;
COMMENT ON CAST (@extschema@.urn_prefix AS varchar) IS 'The normal form';

CREATE FUNCTION @extschema@.urn_prefix_from_urn(@extschema@.urn) RETURNS @extschema@.urn_prefix
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_from_urn(@extschema@.urn) IS 'Internal: cast';

CREATE CAST (@extschema@.urn AS @extschema@.urn_prefix)
    WITH FUNCTION @extschema@.urn_prefix_from_urn(@extschema@.urn) AS IMPLICIT;
COMMENT ON CAST (@extschema@.urn AS @extschema@.urn_prefix) IS 'Drops any components';

CREATE FUNCTION @extschema@.urn_from_uuid(uuid) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_from_uuid(uuid) IS 'Internal: cast';

CREATE CAST (uuid AS @extschema@.urn)
    WITH FUNCTION @extschema@.urn_from_uuid(uuid);
COMMENT ON CAST (uuid AS @extschema@.urn) IS 'The UUID after "urn:uuid:"';

CREATE FUNCTION @extschema@.urn_to_uuid(@extschema@.urn) RETURNS uuid
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_to_uuid(@extschema@.urn) IS 'Internal: cast';

CREATE CAST (@extschema@.urn AS uuid)
    WITH FUNCTION @extschema@.urn_to_uuid(@extschema@.urn);
COMMENT ON CAST (@extschema@.urn AS uuid) IS 'The UUID after "urn:uuid:"';
