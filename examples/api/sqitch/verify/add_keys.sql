DO $$
BEGIN
    ASSERT ARRAY(SELECT target FROM idem.keyed_tables WHERE valid)
        @> '{user,organization,workspace,connection,actor_definition,actor}'::regclass[],
        'a table has no valid idempotency key';
END
$$;
