# Two deploys that share no row, but together would make a cycle or a second writer.

setup
{
    CREATE EXTENSION idem;
    CREATE FUNCTION deploy(project text, job jsonb, dry_run boolean DEFAULT false) RETURNS SETOF text LANGUAGE sql AS $$
        SELECT concat_ws(' ', name, action, problem) FROM idem.deploy(project, jsonb_build_array(job), dry_run => dry_run)
    $$;
}
teardown { DROP FUNCTION deploy; DROP EXTENSION idem; }

session a
setup { BEGIN; }
step a_deploy { SELECT deploy('a', jsonb_build_object('name', 'j', 'sources', ARRAY['urn:ex:b'], 'destination', 'urn:ex:a')); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read { SELECT count(*) FROM idem.plan(); }
step b_cycle { SELECT deploy('b', jsonb_build_object('name', 'j', 'sources', ARRAY['urn:ex:a'], 'destination', 'urn:ex:b')); }
step b_writer { SELECT deploy('b', jsonb_build_object('name', 'j', 'destination', 'urn:ex:a')); }
step b_dry_run { SELECT deploy('b', jsonb_build_object('name', 'j', 'destination', 'urn:ex:a'), true); }
step b_commit { COMMIT; }
teardown
{
    SELECT (SELECT string_agg(job, ' ' ORDER BY job) FROM idem.jobs) AS jobs,
           (SELECT string_agg(upstream || ' -> ' || job, ', ') FROM idem.dependencies) AS edges,
           (SELECT count(*) FROM idem.verify()) AS faults;
}

# The second waits, and then sees the first or fails for its snapshot.
permutation read_committed a_deploy b_cycle a_commit b_commit
permutation repeatable_read a_deploy b_cycle a_commit b_commit
permutation serializable a_deploy b_cycle a_commit b_commit
permutation read_committed a_deploy b_writer a_commit b_commit
permutation repeatable_read a_deploy b_writer a_commit b_commit
permutation serializable a_deploy b_writer a_commit b_commit

# The same with no waiting, when only the snapshot is older.
permutation read_committed b_read a_deploy a_commit b_cycle b_commit
permutation repeatable_read b_read a_deploy a_commit b_cycle b_commit
permutation serializable b_read a_deploy a_commit b_writer b_commit

# A first that rolls back costs the second nothing.
permutation read_committed a_deploy b_writer a_rollback b_commit
permutation repeatable_read a_deploy b_writer a_rollback b_commit
permutation serializable a_deploy b_writer a_rollback b_commit

# Readers and dry runs do not wait.
permutation read_committed a_deploy b_read b_dry_run a_commit b_dry_run b_commit
