-- Making idempotency keys.

CREATE FUNCTION idem.new_key() RETURNS uuid
    AS 'MODULE_PATHNAME', 'idem_new_key' LANGUAGE C VOLATILE PARALLEL SAFE;
COMMENT ON FUNCTION idem.new_key() IS 'A random (version 4) UUID';

CREATE FUNCTION idem.derive_key(VARIADIC parts text[]) RETURNS uuid
    AS 'MODULE_PATHNAME', 'idem_derive_key' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idem.derive_key(text[]) IS 'The version 5 UUID that a list of values always gives';
