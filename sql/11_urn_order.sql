-- Equality, order and hash of urn.

CREATE FUNCTION @extschema@.urn_eq(@extschema@.urn, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_eq(@extschema@.urn, @extschema@.urn) IS 'Internal: operator =';
CREATE OPERATOR @extschema@.= (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn, FUNCTION = @extschema@.urn_eq,
    COMMUTATOR = OPERATOR(@extschema@.=), NEGATOR = OPERATOR(@extschema@.<>),
    RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES
);
COMMENT ON OPERATOR @extschema@.= (@extschema@.urn, @extschema@.urn) IS 'Equal';

CREATE FUNCTION @extschema@.urn_ne(@extschema@.urn, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_ne(@extschema@.urn, @extschema@.urn)
    IS 'Internal: operator <>';
CREATE OPERATOR @extschema@.<> (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn, FUNCTION = @extschema@.urn_ne,
    COMMUTATOR = OPERATOR(@extschema@.<>), NEGATOR = OPERATOR(@extschema@.=),
    RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR @extschema@.<> (@extschema@.urn, @extschema@.urn) IS 'Not equal';

CREATE FUNCTION @extschema@.urn_lt(@extschema@.urn, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_lt(@extschema@.urn, @extschema@.urn) IS 'Internal: operator <';
CREATE OPERATOR @extschema@.< (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn, FUNCTION = @extschema@.urn_lt,
    COMMUTATOR = OPERATOR(@extschema@.>), NEGATOR = OPERATOR(@extschema@.>=),
    RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR @extschema@.< (@extschema@.urn, @extschema@.urn) IS 'Sorts before';

CREATE FUNCTION @extschema@.urn_le(@extschema@.urn, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_le(@extschema@.urn, @extschema@.urn)
    IS 'Internal: operator <=';
CREATE OPERATOR @extschema@.<= (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn, FUNCTION = @extschema@.urn_le,
    COMMUTATOR = OPERATOR(@extschema@.>=), NEGATOR = OPERATOR(@extschema@.>),
    RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR @extschema@.<= (@extschema@.urn, @extschema@.urn) IS 'Sorts before, or is equal';

CREATE FUNCTION @extschema@.urn_ge(@extschema@.urn, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_ge(@extschema@.urn, @extschema@.urn)
    IS 'Internal: operator >=';
CREATE OPERATOR @extschema@.>= (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn, FUNCTION = @extschema@.urn_ge,
    COMMUTATOR = OPERATOR(@extschema@.<=), NEGATOR = OPERATOR(@extschema@.<),
    RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR @extschema@.>= (@extschema@.urn, @extschema@.urn) IS 'Sorts after, or is equal';

CREATE FUNCTION @extschema@.urn_gt(@extschema@.urn, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_gt(@extschema@.urn, @extschema@.urn) IS 'Internal: operator >';
CREATE OPERATOR @extschema@.> (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn, FUNCTION = @extschema@.urn_gt,
    COMMUTATOR = OPERATOR(@extschema@.<), NEGATOR = OPERATOR(@extschema@.<=),
    RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR @extschema@.> (@extschema@.urn, @extschema@.urn) IS 'Sorts after';

CREATE FUNCTION @extschema@.urn_cmp(@extschema@.urn, @extschema@.urn) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_cmp(@extschema@.urn, @extschema@.urn)
    IS 'Internal: B-tree comparison';

CREATE FUNCTION @extschema@.urn_sortsupport(internal) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_sortsupport(internal) IS 'Internal: sort support';

-- No deduplication: equal values may differ in their components, and an index-only scan
-- must return each row's own.
CREATE OPERATOR CLASS @extschema@.urn_ops DEFAULT FOR TYPE @extschema@.urn USING btree AS
    OPERATOR 1 @extschema@.<,
    OPERATOR 2 @extschema@.<=,
    OPERATOR 3 @extschema@.=,
    OPERATOR 4 @extschema@.>=,
    OPERATOR 5 @extschema@.>,
    FUNCTION 1 @extschema@.urn_cmp(@extschema@.urn, @extschema@.urn),
    FUNCTION 2 @extschema@.urn_sortsupport(internal);
COMMENT ON OPERATOR CLASS @extschema@.urn_ops USING btree IS 'Segment by segment, bytewise';
COMMENT ON OPERATOR FAMILY @extschema@.urn_ops USING btree IS 'Segment by segment, bytewise';

CREATE FUNCTION @extschema@.urn_hash(@extschema@.urn) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_hash(@extschema@.urn) IS 'Internal: hash';

CREATE FUNCTION @extschema@.urn_hash_extended(@extschema@.urn, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_hash_extended(@extschema@.urn, bigint)
    IS 'Internal: hash with a seed';

CREATE OPERATOR CLASS @extschema@.urn_ops DEFAULT FOR TYPE @extschema@.urn USING hash AS
    OPERATOR 1 @extschema@.=,
    FUNCTION 1 @extschema@.urn_hash(@extschema@.urn),
    FUNCTION 2 @extschema@.urn_hash_extended(@extschema@.urn, bigint);
COMMENT ON OPERATOR CLASS @extschema@.urn_ops USING hash IS 'The same on every machine';
COMMENT ON OPERATOR FAMILY @extschema@.urn_ops USING hash IS 'The same on every machine';

CREATE FUNCTION @extschema@.urn_smaller(@extschema@.urn, @extschema@.urn) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_smaller(@extschema@.urn, @extschema@.urn)
    IS 'Internal: step of min';
CREATE AGGREGATE @extschema@.min(@extschema@.urn) (
    SFUNC = @extschema@.urn_smaller, STYPE = @extschema@.urn, COMBINEFUNC = @extschema@.urn_smaller,
    SORTOP = OPERATOR(@extschema@.<), PARALLEL = SAFE
);
COMMENT ON AGGREGATE @extschema@.min(@extschema@.urn) IS 'The URN that sorts first';

CREATE FUNCTION @extschema@.urn_larger(@extschema@.urn, @extschema@.urn) RETURNS @extschema@.urn
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_larger(@extschema@.urn, @extschema@.urn)
    IS 'Internal: step of max';
CREATE AGGREGATE @extschema@.max(@extschema@.urn) (
    SFUNC = @extschema@.urn_larger, STYPE = @extschema@.urn, COMBINEFUNC = @extschema@.urn_larger,
    SORTOP = OPERATOR(@extschema@.>), PARALLEL = SAFE
);
COMMENT ON AGGREGATE @extschema@.max(@extschema@.urn) IS 'The URN that sorts last';
