# Another session alters the table while a call, whose plans are cached, waits for its lock.

setup
{
    CREATE EXTENSION idem;
    CREATE TABLE t (idempotency_key integer UNIQUE, spare integer, maker text);
}
teardown { DROP TABLE t; DROP EXTENSION idem CASCADE; }

session a
setup { BEGIN; }
step add_column { ALTER TABLE t ADD added text NOT NULL DEFAULT 'added'; }
step drop_column { ALTER TABLE t DROP spare; }
step change_type { ALTER TABLE t ALTER spare TYPE text; }
step drop_key { ALTER TABLE t DROP CONSTRAINT t_idempotency_key_key; }
step build_index { CREATE INDEX ON t (maker); }
step a_commit { COMMIT; }

session b
setup { DO $$ BEGIN PERFORM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 0, 'maker', 'old')); END $$; }
step read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_call { SELECT * FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'b')); }
step b_replay { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 0, 'maker', 'b')); }
step b_batch { SELECT (result).maker FROM idem.insert_or_return_all(NULL::t, jsonb_build_array(jsonb_build_object('idempotency_key', 0), jsonb_build_object(), jsonb_build_object())); }
step b_end { COMMIT; }

# The call answers with the columns that its query was planned for.
permutation read_committed add_column b_call a_commit b_call b_end
permutation repeatable_read add_column b_call a_commit b_call b_end
permutation serializable add_column b_call a_commit b_call b_end

# One that has been dropped is NULL.
permutation read_committed drop_column b_call a_commit b_end
permutation repeatable_read drop_column b_call a_commit b_end
permutation serializable drop_column b_call a_commit b_end

# A value of another type cannot be returned.
permutation read_committed change_type b_call a_commit b_end
permutation repeatable_read change_type b_call a_commit b_end
permutation serializable change_type b_call a_commit b_end

# The key has gone.
permutation read_committed drop_key b_call a_commit b_end
permutation repeatable_read drop_key b_call a_commit b_end
permutation serializable drop_key b_call a_commit b_end

# A batch waits likewise.
permutation read_committed add_column b_batch a_commit b_end

# A lock that blocks only writers does not block a replay.
permutation read_committed build_index b_replay b_call a_commit b_end
