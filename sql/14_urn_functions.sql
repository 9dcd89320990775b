-- Functions that check, build and take apart URNs.

CREATE FUNCTION @extschema@.urn_is_valid(value text, profile text DEFAULT NULL) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_is_valid(text, text)
    IS 'Whether the value is a URN, and fits the profile';

CREATE FUNCTION @extschema@.urn_error(value text, profile text DEFAULT NULL) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_error(text, text)
    IS 'Why the value is no URN or does not fit the profile; NULL if all is well';

CREATE FUNCTION @extschema@.urn_make(
    service text, scope text, kind text, name text, scheme text DEFAULT 'urn'
) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_make(text, text, text, text, text)
    IS 'The URN of a resource, with its parts percent-encoded as needed';
