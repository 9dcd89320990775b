-- Matching: by prefix, by glob and as text.

CREATE FUNCTION @extschema@.urn_under(@extschema@.urn, @extschema@.urn_prefix) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_under(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: operator <@';
CREATE OPERATOR @extschema@.<@ (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_under, COMMUTATOR = OPERATOR(@extschema@.@>),
    RESTRICT = contsel, JOIN = contjoinsel
);
COMMENT ON OPERATOR @extschema@.<@ (@extschema@.urn, @extschema@.urn_prefix)
    IS 'Is the prefix, or lies under it';

CREATE FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: operator @>';
CREATE OPERATOR @extschema@.@> (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn,
    FUNCTION = @extschema@.urn_covers, COMMUTATOR = OPERATOR(@extschema@.<@),
    RESTRICT = contsel, JOIN = contjoinsel
);
COMMENT ON OPERATOR @extschema@.@> (@extschema@.urn_prefix, @extschema@.urn)
    IS 'Is the right side, or a prefix of it';

CREATE FUNCTION @extschema@.urn_under(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_under(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator <@';
CREATE OPERATOR @extschema@.<@ (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_under, COMMUTATOR = OPERATOR(@extschema@.@>),
    RESTRICT = contsel, JOIN = contjoinsel
);
COMMENT ON OPERATOR @extschema@.<@ (@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Is the prefix, or lies under it';

CREATE FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_covers(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator @>';
CREATE OPERATOR @extschema@.@> (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_covers, COMMUTATOR = OPERATOR(@extschema@.<@),
    RESTRICT = contsel, JOIN = contjoinsel
);
COMMENT ON OPERATOR @extschema@.@> (@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Is the right side, or a prefix of it';
