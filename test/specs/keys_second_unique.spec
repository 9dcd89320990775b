# Calls with one key on a table that has another unique column. An index expression pauses the
# first call after its row has passed the check for conflicts and entered the other index, but
# before it is in the key's. A bare ON CONFLICT that came in just then would get 23505.

setup
{
    CREATE EXTENSION idem;
    CREATE TABLE t (idempotency_key integer, maker text, email text UNIQUE DEFAULT 'same');
    CREATE FUNCTION pause(maker text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        IF maker = 'a' THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
        RETURN maker;
    END $$;
    CREATE INDEX ON t (pause(maker));
    CREATE UNIQUE INDEX ON t (idempotency_key);
}
teardown { DROP TABLE t; DROP FUNCTION pause; DROP EXTENSION idem CASCADE; }

session gate
setup { DO 'BEGIN PERFORM pg_advisory_lock(1); END'; }
step open { DO 'BEGIN PERFORM pg_advisory_unlock(1); END'; }

session a
setup { BEGIN; }
step a_call { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'a')); }
step a_batch { SELECT created FROM idem.insert_or_return_all(NULL::t, jsonb_build_array(jsonb_build_object('idempotency_key', 1, 'maker', 'a'), jsonb_build_object('email', 'z'))); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_call { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'b')); }
step b_other_key { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 2, 'maker', 'b')); }
step b_end { COMMIT; }

# The winner commits.
permutation read_committed a_call b_call open a_commit b_end
permutation repeatable_read a_call b_call open a_commit b_end
permutation serializable a_call b_call open a_commit b_end

# The winner rolls back.
permutation read_committed a_call b_call open a_rollback b_end
permutation repeatable_read a_call b_call open a_rollback b_end
permutation serializable a_call b_call open a_rollback b_end

# The winner is a batch.
permutation read_committed a_batch b_call open a_commit b_end

# Under another key, the other column is a true conflict.
permutation read_committed open a_call b_other_key a_commit b_end
permutation repeatable_read open a_call b_other_key a_commit b_end
permutation serializable open a_call b_other_key a_commit b_end
