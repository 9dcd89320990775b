-- Matching by pattern: globs, and what worked on the column while it was text.

CREATE FUNCTION @extschema@.urn_pattern_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_pattern_support(internal)
    IS 'Internal: index conditions for <~ and LIKE';

CREATE FUNCTION @extschema@.urn_pattern_sel(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_pattern_sel(internal, oid, internal, integer)
    IS 'Internal: row estimates for <~ and LIKE';

CREATE FUNCTION @extschema@.urn_matches(@extschema@.urn, text) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT @extschema@.urn_pattern_support;
COMMENT ON FUNCTION @extschema@.urn_matches(@extschema@.urn, text) IS 'Internal: operator <~';
CREATE OPERATOR @extschema@.<~ (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_matches,
    RESTRICT = @extschema@.urn_pattern_sel, JOIN = likejoinsel
);
COMMENT ON OPERATOR @extschema@.<~ (@extschema@.urn, text) IS 'The assigned name matches the glob';

CREATE FUNCTION @extschema@.urn_like(@extschema@.urn, text) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT @extschema@.urn_pattern_support;
COMMENT ON FUNCTION @extschema@.urn_like(@extschema@.urn, text) IS 'Internal: operator ~~';
CREATE OPERATOR @extschema@.~~ (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_like,
    RESTRICT = @extschema@.urn_pattern_sel, JOIN = likejoinsel
);
COMMENT ON OPERATOR @extschema@.~~ (@extschema@.urn, text) IS 'LIKE on the text';

-- The planner inlines the rest, so an index on the cast to text serves them.

CREATE FUNCTION @extschema@.urn_not_like(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) !~~ $2;
COMMENT ON FUNCTION @extschema@.urn_not_like(@extschema@.urn, text) IS 'Internal: operator !~~';
CREATE OPERATOR @extschema@.!~~ (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_not_like
);
COMMENT ON OPERATOR @extschema@.!~~ (@extschema@.urn, text) IS 'NOT LIKE on the text';

CREATE FUNCTION @extschema@.urn_ilike(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) ~~* $2;
COMMENT ON FUNCTION @extschema@.urn_ilike(@extschema@.urn, text) IS 'Internal: operator ~~*';
CREATE OPERATOR @extschema@.~~* (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_ilike
);
COMMENT ON OPERATOR @extschema@.~~* (@extschema@.urn, text) IS 'ILIKE on the text';

CREATE FUNCTION @extschema@.urn_not_ilike(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) !~~* $2;
COMMENT ON FUNCTION @extschema@.urn_not_ilike(@extschema@.urn, text) IS 'Internal: operator !~~*';
CREATE OPERATOR @extschema@.!~~* (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_not_ilike
);
COMMENT ON OPERATOR @extschema@.!~~* (@extschema@.urn, text) IS 'NOT ILIKE on the text';

CREATE FUNCTION @extschema@.urn_regex(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) ~ $2;
COMMENT ON FUNCTION @extschema@.urn_regex(@extschema@.urn, text) IS 'Internal: operator ~';
CREATE OPERATOR @extschema@.~ (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_regex
);
COMMENT ON OPERATOR @extschema@.~ (@extschema@.urn, text) IS '~ on the text';

CREATE FUNCTION @extschema@.urn_not_regex(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) !~ $2;
COMMENT ON FUNCTION @extschema@.urn_not_regex(@extschema@.urn, text) IS 'Internal: operator !~';
CREATE OPERATOR @extschema@.!~ (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_not_regex
);
COMMENT ON OPERATOR @extschema@.!~ (@extschema@.urn, text) IS '!~ on the text';

CREATE FUNCTION @extschema@.urn_iregex(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) ~* $2;
COMMENT ON FUNCTION @extschema@.urn_iregex(@extschema@.urn, text) IS 'Internal: operator ~*';
CREATE OPERATOR @extschema@.~* (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_iregex
);
COMMENT ON OPERATOR @extschema@.~* (@extschema@.urn, text) IS '~* on the text';

CREATE FUNCTION @extschema@.urn_not_iregex(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) !~* $2;
COMMENT ON FUNCTION @extschema@.urn_not_iregex(@extschema@.urn, text) IS 'Internal: operator !~*';
CREATE OPERATOR @extschema@.!~* (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_not_iregex
);
COMMENT ON OPERATOR @extschema@.!~* (@extschema@.urn, text) IS '!~* on the text';

CREATE FUNCTION @extschema@.urn_starts_with(@extschema@.urn, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_to_text($1) ^@ $2;
COMMENT ON FUNCTION @extschema@.urn_starts_with(@extschema@.urn, text) IS 'Internal: operator ^@';
CREATE OPERATOR @extschema@.^@ (
    LEFTARG = @extschema@.urn, RIGHTARG = text, FUNCTION = @extschema@.urn_starts_with
);
COMMENT ON OPERATOR @extschema@.^@ (@extschema@.urn, text) IS '^@ on the text';
