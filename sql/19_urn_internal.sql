-- SQL that idem runs as the tables' owner compares URNs through these. Their bodies are bound now,
-- so renaming or replacing the schema that holds the operators cannot redirect them.

CREATE FUNCTION idem.same_urn(a @extschema@.urn, b @extschema@.urn) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN a OPERATOR(@extschema@.=) b;
COMMENT ON FUNCTION idem.same_urn IS 'Internal: a = b';

CREATE FUNCTION idem.urn_under(value @extschema@.urn, prefix @extschema@.urn_prefix) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value OPERATOR(@extschema@.<@) prefix;
COMMENT ON FUNCTION idem.urn_under IS 'Internal: value <@ prefix';
