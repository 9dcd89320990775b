-- Matching by prefix: the operators <@ and @>.

CREATE FUNCTION @extschema@.urn_range_end(@extschema@.urn_prefix) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_range_end(@extschema@.urn_prefix)
    IS 'Internal: where an index scan for a prefix ends';

CREATE FUNCTION @extschema@.urn_under_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_under_support(internal) IS 'Internal: index conditions for <@';

CREATE FUNCTION @extschema@.urn_covers_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_covers_support(internal)
    IS 'Internal: index conditions for @>';

CREATE FUNCTION @extschema@.urn_prefix_sel(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_sel(internal, oid, internal, integer)
    IS 'Internal: row estimates for <@ and @>';

CREATE FUNCTION @extschema@.urn_prefix_joinsel(internal, oid, internal, int2, internal)
    RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_joinsel(internal, oid, internal, int2, internal)
    IS 'Internal: join estimates for <@ and @>';

CREATE FUNCTION @extschema@.urn_under(@extschema@.urn, @extschema@.urn_prefix) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    SUPPORT @extschema@.urn_under_support;
COMMENT ON FUNCTION @extschema@.urn_under(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: operator <@';
CREATE OPERATOR @extschema@.<@ (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_under, COMMUTATOR = OPERATOR(@extschema@.@>),
    RESTRICT = @extschema@.urn_prefix_sel, JOIN = @extschema@.urn_prefix_joinsel
);
COMMENT ON OPERATOR @extschema@.<@ (@extschema@.urn, @extschema@.urn_prefix)
    IS 'Is the prefix, or lies under it';

CREATE FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    SUPPORT @extschema@.urn_covers_support;
COMMENT ON FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: operator @>';
CREATE OPERATOR @extschema@.@> (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn,
    FUNCTION = @extschema@.urn_covers, COMMUTATOR = OPERATOR(@extschema@.<@),
    RESTRICT = @extschema@.urn_prefix_sel, JOIN = @extschema@.urn_prefix_joinsel
);
COMMENT ON OPERATOR @extschema@.@> (@extschema@.urn_prefix, @extschema@.urn)
    IS 'Is the right side, or a prefix of it';

CREATE FUNCTION @extschema@.urn_under(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    SUPPORT @extschema@.urn_under_support;
COMMENT ON FUNCTION @extschema@.urn_under(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator <@';
CREATE OPERATOR @extschema@.<@ (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_under, COMMUTATOR = OPERATOR(@extschema@.@>),
    RESTRICT = @extschema@.urn_prefix_sel, JOIN = @extschema@.urn_prefix_joinsel
);
COMMENT ON OPERATOR @extschema@.<@ (@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Is the prefix, or lies under it';

CREATE FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    SUPPORT @extschema@.urn_covers_support;
COMMENT ON FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator @>';
CREATE OPERATOR @extschema@.@> (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_covers, COMMUTATOR = OPERATOR(@extschema@.<@),
    RESTRICT = @extschema@.urn_prefix_sel, JOIN = @extschema@.urn_prefix_joinsel
);
COMMENT ON OPERATOR @extschema@.@> (@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Is the right side, or a prefix of it';

-- A string, as drivers bind one, casts to both types alike, so without these it is ambiguous.
CREATE FUNCTION @extschema@.urn_under(text, @extschema@.urn_prefix) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.urn_prefix_from_text($1) OPERATOR(@extschema@.<@) $2;
COMMENT ON FUNCTION @extschema@.urn_under(text, @extschema@.urn_prefix) IS 'Internal: operator <@';
CREATE OPERATOR @extschema@.<@ (
    LEFTARG = text, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_under, COMMUTATOR = OPERATOR(@extschema@.@>)
);
COMMENT ON OPERATOR @extschema@.<@ (text, @extschema@.urn_prefix)
    IS 'Is the prefix, or lies under it';

CREATE FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN $1 OPERATOR(@extschema@.@>) @extschema@.urn_prefix_from_text($2);
COMMENT ON FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, text)
    IS 'Internal: operator @>';
CREATE OPERATOR @extschema@.@> (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = text,
    FUNCTION = @extschema@.urn_covers, COMMUTATOR = OPERATOR(@extschema@.<@)
);
COMMENT ON OPERATOR @extschema@.@> (@extschema@.urn_prefix, text)
    IS 'Is the right side, or a prefix of it';
