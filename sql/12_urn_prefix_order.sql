-- Equality, order and hash of urn_prefix.

CREATE FUNCTION @extschema@.urn_prefix_eq(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_eq' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_eq(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator =';
CREATE OPERATOR @extschema@.= (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix, FUNCTION = @extschema@.urn_prefix_eq,
    COMMUTATOR = OPERATOR(@extschema@.=), NEGATOR = OPERATOR(@extschema@.<>),
    RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES
);
COMMENT ON OPERATOR @extschema@.= (@extschema@.urn_prefix, @extschema@.urn_prefix) IS 'Equal';

CREATE FUNCTION @extschema@.urn_prefix_ne(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_ne' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_ne(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator <>';
CREATE OPERATOR @extschema@.<> (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix, FUNCTION = @extschema@.urn_prefix_ne,
    COMMUTATOR = OPERATOR(@extschema@.<>), NEGATOR = OPERATOR(@extschema@.=),
    RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR @extschema@.<> (@extschema@.urn_prefix, @extschema@.urn_prefix) IS 'Not equal';

CREATE FUNCTION @extschema@.urn_prefix_lt(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_lt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_lt(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator <';
CREATE OPERATOR @extschema@.< (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix, FUNCTION = @extschema@.urn_prefix_lt,
    COMMUTATOR = OPERATOR(@extschema@.>), NEGATOR = OPERATOR(@extschema@.>=),
    RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR @extschema@.< (@extschema@.urn_prefix, @extschema@.urn_prefix) IS 'Sorts before';

CREATE FUNCTION @extschema@.urn_prefix_le(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_le' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_le(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator <=';
CREATE OPERATOR @extschema@.<= (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix, FUNCTION = @extschema@.urn_prefix_le,
    COMMUTATOR = OPERATOR(@extschema@.>=), NEGATOR = OPERATOR(@extschema@.>),
    RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR @extschema@.<= (@extschema@.urn_prefix, @extschema@.urn_prefix) IS 'Sorts before, or is equal';

CREATE FUNCTION @extschema@.urn_prefix_ge(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_ge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_ge(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator >=';
CREATE OPERATOR @extschema@.>= (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix, FUNCTION = @extschema@.urn_prefix_ge,
    COMMUTATOR = OPERATOR(@extschema@.<=), NEGATOR = OPERATOR(@extschema@.<),
    RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR @extschema@.>= (@extschema@.urn_prefix, @extschema@.urn_prefix) IS 'Sorts after, or is equal';

CREATE FUNCTION @extschema@.urn_prefix_gt(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_gt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_gt(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: operator >';
CREATE OPERATOR @extschema@.> (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn_prefix, FUNCTION = @extschema@.urn_prefix_gt,
    COMMUTATOR = OPERATOR(@extschema@.<), NEGATOR = OPERATOR(@extschema@.<=),
    RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR @extschema@.> (@extschema@.urn_prefix, @extschema@.urn_prefix) IS 'Sorts after';

CREATE FUNCTION @extschema@.urn_prefix_cmp(@extschema@.urn_prefix, @extschema@.urn_prefix)
    RETURNS integer
    AS 'MODULE_PATHNAME', 'urn_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_cmp(@extschema@.urn_prefix, @extschema@.urn_prefix)
    IS 'Internal: B-tree comparison';

CREATE FUNCTION @extschema@.urn_prefix_sortsupport(internal) RETURNS void
    AS 'MODULE_PATHNAME', 'urn_sortsupport' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_prefix_sortsupport(internal) IS 'Internal: sort support';

-- Equal prefixes have equal bytes, so an index may deduplicate them.
CREATE OPERATOR CLASS @extschema@.urn_prefix_ops DEFAULT FOR TYPE @extschema@.urn_prefix
USING btree FAMILY @extschema@.urn_ops AS
    OPERATOR 1 @extschema@.<,
    OPERATOR 2 @extschema@.<=,
    OPERATOR 3 @extschema@.=,
    OPERATOR 4 @extschema@.>=,
    OPERATOR 5 @extschema@.>,
    FUNCTION 1 @extschema@.urn_prefix_cmp(@extschema@.urn_prefix, @extschema@.urn_prefix),
    FUNCTION 2 @extschema@.urn_prefix_sortsupport(internal),
    FUNCTION 4 btequalimage(oid);
COMMENT ON OPERATOR CLASS @extschema@.urn_prefix_ops USING btree IS 'Segment by segment, bytewise';

CREATE FUNCTION @extschema@.urn_prefix_hash(@extschema@.urn_prefix) RETURNS integer
    AS 'MODULE_PATHNAME', 'urn_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_hash(@extschema@.urn_prefix) IS 'Internal: hash';

CREATE FUNCTION @extschema@.urn_prefix_hash_extended(@extschema@.urn_prefix, bigint)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'urn_hash_extended' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_prefix_hash_extended(@extschema@.urn_prefix, bigint)
    IS 'Internal: hash with a seed';

CREATE OPERATOR CLASS @extschema@.urn_prefix_ops DEFAULT FOR TYPE @extschema@.urn_prefix USING hash AS
    OPERATOR 1 @extschema@.=,
    FUNCTION 1 @extschema@.urn_prefix_hash(@extschema@.urn_prefix),
    FUNCTION 2 @extschema@.urn_prefix_hash_extended(@extschema@.urn_prefix, bigint);
COMMENT ON OPERATOR CLASS @extschema@.urn_prefix_ops USING hash IS 'The same on every machine';
COMMENT ON OPERATOR FAMILY @extschema@.urn_prefix_ops USING hash IS 'The same on every machine';
