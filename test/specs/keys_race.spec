# Two calls with one key, with the second at each isolation level.

setup
{
    CREATE EXTENSION idem;
    CREATE TABLE t (idempotency_key integer UNIQUE, maker text);
    INSERT INTO t VALUES (0, 'old');
}
teardown { DROP TABLE t; DROP EXTENSION idem CASCADE; }

session a
setup { BEGIN; }
step a_call { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'a')); }
step a_insert { INSERT INTO t VALUES (1, 'a'); }
step a_update { UPDATE t SET maker = 'a'; }
step a_delete { DELETE FROM t; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_call { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 1, 'maker', 'b')); }
step b_replay { SELECT maker FROM idem.insert_or_return(NULL::t, jsonb_build_object('idempotency_key', 0, 'maker', 'b')); }
step b_impatient { SET LOCAL lock_timeout = '10ms'; }
step b_end { COMMIT; }

# The winner commits.
permutation read_committed a_call b_call a_commit b_end
permutation repeatable_read a_call b_call a_commit b_end
permutation serializable a_call b_call a_commit b_end

# The winner rolls back.
permutation read_committed a_call b_call a_rollback b_end
permutation repeatable_read a_call b_call a_rollback b_end
permutation serializable a_call b_call a_rollback b_end

# The winner deletes its row before it commits.
permutation read_committed a_call b_call a_delete a_commit b_end
permutation repeatable_read a_call b_call a_delete a_commit b_end
permutation serializable a_call b_call a_delete a_commit b_end

# A replay does not wait for a delete, and then sees what its snapshot sees.
permutation read_committed a_delete b_replay a_commit b_replay b_end
permutation repeatable_read a_delete b_replay a_commit b_replay b_end
permutation serializable a_delete b_replay a_commit b_replay b_end

# Nor does it wait for an update.
permutation read_committed a_update b_replay a_commit b_replay b_end

# The winner is a plain INSERT.
permutation read_committed a_insert b_call a_commit b_end

# lock_timeout bounds the wait.
permutation read_committed b_impatient a_call b_call(*) b_end a_commit
