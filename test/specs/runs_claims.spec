# No attempt is handed out twice, and a claim does not wait for a job that another holds.
# The lease of the job "late" has run out.
# Each BEGIN is followed by an empty block, which takes the transaction's snapshot.

setup
{
    CREATE EXTENSION idem;
    SELECT FROM idem.deploy('p', jsonb_build_array(
        jsonb_build_object('name', 'late', 'retries', 1),
        jsonb_build_object('name', 'next')));
    SELECT FROM idem.start_run();
    CREATE TABLE claimed AS SELECT job, token FROM idem.claim_jobs(1, 'w', 1, '1 ms');
    CREATE FUNCTION token(name text) RETURNS uuid RETURN (SELECT token FROM claimed WHERE job = 'p/' || name);
    SELECT FROM pg_sleep(0.002);
}
teardown { DROP TABLE claimed CASCADE; DROP EXTENSION idem; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_claim { SELECT job, attempt FROM idem.claim_jobs(1, 'w'); }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_claim { SELECT job, attempt FROM idem.claim_jobs(1, 'w'); }
step b_finish { SELECT idem.finish_job(token('late')); }
step b_extend { SELECT idem.extend_job(token('late')); }
step b_commit { COMMIT; }

session observer
step report { SELECT * FROM idem.run_report(1); }

# Claims at the same moment get different jobs, and a rollback gives one back.
permutation a_rc b_rc a_claim b_claim b_claim a_rollback b_claim b_commit report
permutation a_rr b_rr a_claim b_claim b_claim a_rollback b_claim b_commit report
permutation a_ser b_ser a_claim b_claim b_claim a_rollback b_claim b_commit report

# An old snapshot still shows a job as ready.
permutation b_rc a_claim b_claim b_claim b_commit
permutation b_rr a_claim b_claim b_claim b_commit
permutation b_ser a_claim b_claim b_claim b_commit

# The late worker loses to a claim that came first.
permutation a_rc b_rc a_claim b_finish a_commit b_commit report
permutation a_rr b_rr a_claim b_finish a_commit b_commit report
permutation a_ser b_ser a_claim b_finish a_commit b_commit report

# It keeps the job if it came first itself.
permutation a_rc b_rc b_extend a_claim b_commit a_claim a_commit report
permutation a_rr b_rr b_extend a_claim b_commit a_claim a_commit report
permutation a_ser b_ser b_extend a_claim b_commit a_claim a_commit report
