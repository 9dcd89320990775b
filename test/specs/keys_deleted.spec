# The row that a call's INSERT ran into is deleted before the call can look it up.
# A statement trigger holds the call between the two.

setup
{
    CREATE EXTENSION idem;
    CREATE TABLE t (idempotency_key integer UNIQUE, maker text);
    CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(1);
        RETURN NULL;
    END $$;
    CREATE TRIGGER pause AFTER INSERT ON t EXECUTE FUNCTION pause();
}
teardown { DROP TABLE t; DROP FUNCTION pause; DROP EXTENSION idem CASCADE; }

session a
setup { BEGIN; DO 'BEGIN PERFORM pg_advisory_lock(1); END'; }
step a_call { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'a')); }
step a_commit { COMMIT; }
step a_delete { DELETE FROM t; }
step a_release { DO 'BEGIN PERFORM pg_advisory_unlock(1); END'; }

session b
step read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_call { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'b')); }
step b_end { COMMIT; }

# It inserts after all, unless its snapshot has made it fail already.
permutation read_committed a_call b_call a_commit a_delete a_release b_end
permutation repeatable_read a_call b_call a_commit a_delete a_release b_end
permutation serializable a_call b_call a_commit a_delete a_release b_end
