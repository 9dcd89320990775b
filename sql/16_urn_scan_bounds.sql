-- The operators that bound an index scan for <@.
--
-- The server prices an index scan by its conditions alone.  With >= and <, it takes the range of
-- another table's column for a ninth of the index, and soon prefers to read the whole table.  These
-- compare alike, but ~>=~ is estimated as <@ is, and ~<~ as always true.  A B-tree has room for them
-- only as comparisons between the two types, and a valid family needs the other three as well.

CREATE FUNCTION @extschema@.urn_range_end_sel(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.urn_range_end_sel(internal, oid, internal, integer)
    IS 'Internal: row estimates for ~<~';

CREATE FUNCTION @extschema@.urn_bound_lt(@extschema@.urn, @extschema@.urn_prefix) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_lt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_lt(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: operator ~<~';
CREATE OPERATOR @extschema@.~<~ (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_bound_lt, RESTRICT = @extschema@.urn_range_end_sel
);
COMMENT ON OPERATOR @extschema@.~<~ (@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_le(@extschema@.urn, @extschema@.urn_prefix) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_le' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_le(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: operator ~<=~';
CREATE OPERATOR @extschema@.~<=~ (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_bound_le
);
COMMENT ON OPERATOR @extschema@.~<=~ (@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_eq(@extschema@.urn, @extschema@.urn_prefix) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_eq' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_eq(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: operator ~=~';
CREATE OPERATOR @extschema@.~=~ (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_bound_eq
);
COMMENT ON OPERATOR @extschema@.~=~ (@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_ge(@extschema@.urn, @extschema@.urn_prefix) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_ge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_ge(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: operator ~>=~';
CREATE OPERATOR @extschema@.~>=~ (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_bound_ge, RESTRICT = @extschema@.urn_prefix_sel
);
COMMENT ON OPERATOR @extschema@.~>=~ (@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_gt(@extschema@.urn, @extschema@.urn_prefix) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_gt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_gt(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: operator ~>~';
CREATE OPERATOR @extschema@.~>~ (
    LEFTARG = @extschema@.urn, RIGHTARG = @extschema@.urn_prefix,
    FUNCTION = @extschema@.urn_bound_gt
);
COMMENT ON OPERATOR @extschema@.~>~ (@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_cmp(@extschema@.urn, @extschema@.urn_prefix) RETURNS integer
    AS 'MODULE_PATHNAME', 'urn_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_cmp(@extschema@.urn, @extschema@.urn_prefix)
    IS 'Internal: B-tree comparison';

ALTER OPERATOR FAMILY @extschema@.urn_ops USING btree ADD
    OPERATOR 1 @extschema@.~<~ (@extschema@.urn, @extschema@.urn_prefix),
    OPERATOR 2 @extschema@.~<=~ (@extschema@.urn, @extschema@.urn_prefix),
    OPERATOR 3 @extschema@.~=~ (@extschema@.urn, @extschema@.urn_prefix),
    OPERATOR 4 @extschema@.~>=~ (@extschema@.urn, @extschema@.urn_prefix),
    OPERATOR 5 @extschema@.~>~ (@extschema@.urn, @extschema@.urn_prefix),
    FUNCTION 1 @extschema@.urn_bound_cmp(@extschema@.urn, @extschema@.urn_prefix);

CREATE FUNCTION @extschema@.urn_bound_lt(@extschema@.urn_prefix, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_lt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_lt(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: operator ~<~';
CREATE OPERATOR @extschema@.~<~ (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn,
    FUNCTION = @extschema@.urn_bound_lt, RESTRICT = @extschema@.urn_range_end_sel
);
COMMENT ON OPERATOR @extschema@.~<~ (@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_le(@extschema@.urn_prefix, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_le' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_le(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: operator ~<=~';
CREATE OPERATOR @extschema@.~<=~ (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn,
    FUNCTION = @extschema@.urn_bound_le
);
COMMENT ON OPERATOR @extschema@.~<=~ (@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_eq(@extschema@.urn_prefix, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_eq' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_eq(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: operator ~=~';
CREATE OPERATOR @extschema@.~=~ (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn,
    FUNCTION = @extschema@.urn_bound_eq
);
COMMENT ON OPERATOR @extschema@.~=~ (@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_ge(@extschema@.urn_prefix, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_ge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_ge(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: operator ~>=~';
CREATE OPERATOR @extschema@.~>=~ (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn,
    FUNCTION = @extschema@.urn_bound_ge, RESTRICT = @extschema@.urn_prefix_sel
);
COMMENT ON OPERATOR @extschema@.~>=~ (@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_gt(@extschema@.urn_prefix, @extschema@.urn) RETURNS boolean
    AS 'MODULE_PATHNAME', 'urn_gt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_gt(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: operator ~>~';
CREATE OPERATOR @extschema@.~>~ (
    LEFTARG = @extschema@.urn_prefix, RIGHTARG = @extschema@.urn,
    FUNCTION = @extschema@.urn_bound_gt
);
COMMENT ON OPERATOR @extschema@.~>~ (@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: bound of an index scan';

CREATE FUNCTION @extschema@.urn_bound_cmp(@extschema@.urn_prefix, @extschema@.urn) RETURNS integer
    AS 'MODULE_PATHNAME', 'urn_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
COMMENT ON FUNCTION @extschema@.urn_bound_cmp(@extschema@.urn_prefix, @extschema@.urn)
    IS 'Internal: B-tree comparison';

ALTER OPERATOR FAMILY @extschema@.urn_ops USING btree ADD
    OPERATOR 1 @extschema@.~<~ (@extschema@.urn_prefix, @extschema@.urn),
    OPERATOR 2 @extschema@.~<=~ (@extschema@.urn_prefix, @extschema@.urn),
    OPERATOR 3 @extschema@.~=~ (@extschema@.urn_prefix, @extschema@.urn),
    OPERATOR 4 @extschema@.~>=~ (@extschema@.urn_prefix, @extschema@.urn),
    OPERATOR 5 @extschema@.~>~ (@extschema@.urn_prefix, @extschema@.urn),
    FUNCTION 1 @extschema@.urn_bound_cmp(@extschema@.urn_prefix, @extschema@.urn);
