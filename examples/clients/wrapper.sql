-- A create for one table, with named and typed arguments. Tools that read a function's signature,
-- such as PostgREST, Hasura and sqlc, cannot call the polymorphic idem.insert_or_return themselves.

CREATE FUNCTION create_asset(resource urn, title text, idempotency_key uuid DEFAULT NULL)
RETURNS SETOF asset
LANGUAGE sql VOLATILE
BEGIN ATOMIC
    SELECT * FROM idem.insert_or_return(NULL::asset, jsonb_build_object(
        'resource', resource, 'title', title, 'idempotency_key', idempotency_key));
END;
