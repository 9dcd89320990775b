# Two upstreams that end at the same moment. Above READ COMMITTED the second call must be repeated.
# Each BEGIN is followed by an empty block, which takes the transaction's snapshot.

setup
{
    CREATE EXTENSION idem;
    SELECT FROM idem.deploy('p', jsonb_build_array(
        jsonb_build_object('name', 'a'),
        jsonb_build_object('name', 'b'),
        jsonb_build_object('name', 'shared', 'depends_on', ARRAY['a', 'b'])));
    SELECT FROM idem.start_run();
    CREATE TABLE claimed AS SELECT job, token FROM idem.claim_jobs(1, 'w', 2);
    CREATE FUNCTION token(name text) RETURNS uuid RETURN (SELECT token FROM claimed WHERE job = 'p/' || name);
}
teardown { DROP TABLE claimed CASCADE; DROP EXTENSION idem; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_finish { SELECT idem.finish_job(token('a')); }
step a_fail { SELECT idem.fail_job(token('a'), 'broken'); }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_finish { SELECT idem.finish_job(token('b')); }
step b_again { SELECT idem.finish_job(token('b')); }
step b_finish_a { SELECT idem.finish_job(token('a')); }
step b_commit { COMMIT; }

session observer
step report { SELECT * FROM idem.run_report(1); }
step claim { SELECT job, attempt FROM idem.claim_jobs(1, 'w'); }

# Both succeed: their shared downstream is released, and not before both have committed.
permutation a_rc b_rc a_finish b_finish a_commit claim b_commit claim
permutation a_rr b_rr a_finish b_finish a_commit b_commit claim b_again claim
permutation a_ser b_ser a_finish b_finish a_commit b_commit claim b_again claim

# One rolls back: it is not released.
permutation a_rc b_rc a_finish b_finish a_rollback b_commit claim a_finish claim
permutation a_rr b_rr a_finish b_finish a_rollback b_commit claim a_finish claim
permutation a_ser b_ser a_finish b_finish a_rollback b_commit claim a_finish claim

# One fails: it is blocked.
permutation a_rc b_rc a_fail b_finish a_commit b_commit b_again report
permutation a_rr b_rr a_fail b_finish a_commit b_commit b_again report
permutation a_ser b_ser a_fail b_finish a_commit b_commit b_again report

# One upstream is finished twice at once, and counts once.
permutation a_rc b_rc a_finish b_finish_a a_commit b_commit claim b_finish claim
permutation a_rr b_rr a_finish b_finish_a a_commit b_commit claim b_finish claim
permutation a_ser b_ser a_finish b_finish_a a_commit b_commit claim b_finish claim
